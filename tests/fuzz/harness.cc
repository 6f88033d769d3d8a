#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string>

#include "tarn/core/error.h"
#include "tarn/core/limits.h"
#include "tests/fuzz/target.h"

namespace tarn::fuzz {

std::filesystem::path file_of(std::span<const std::byte> bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw std::runtime_error("cannot write a file in memory");
  }
  return "/proc/self/fd/" + std::to_string(file);
}

void read_all(const Tensor& tensor) {
  constexpr std::int64_t most_elements = 1 << 16;
  if (tensor.size() <= most_elements) tensor.to_doubles();
}

}  // namespace tarn::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // Far below libFuzzer's -malloc_limit_mb, so that it finds an allocation that was not checked.
  tarn::set_memory_limit(std::size_t{16} << 20);
  try {
    tarn::fuzz::try_input(std::as_bytes(std::span(data, size)));
  } catch (const tarn::Error&) {
    return tarn::fuzz::keeps_refused_inputs ? 0 : -1;
  }
  return 0;
}
