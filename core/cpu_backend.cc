#include "core/cpu_backend.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "core/fail.h"
#include "core/memory_check.h"

namespace tarn {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20;

/// The host does its work at once, so it has no queues.
class CpuBackend final : public Backend {
 public:
  void* allocate(std::size_t bytes) override {
    require_memory(static_cast<double>(bytes), "a tensor");
    // Huge pages spare large tensors most of their page faults and TLB misses.
    const bool large = bytes >= 2 * huge_page;
    void* data = nullptr;
    if (posix_memalign(&data, large ? huge_page : alignment, std::max(bytes, alignment)) != 0) {
      fail("out of memory: cannot allocate {} bytes", bytes);
    }
#ifdef MADV_HUGEPAGE
    if (large) madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return data;
  }

  void release(void* data, std::size_t) noexcept override { std::free(data); }

  void copy(void* to, const void* from, std::size_t bytes, Stream) override {
    if (bytes > 0) std::memmove(to, from, bytes);
  }

  void zero(void* data, std::size_t bytes, Stream) override {
    if (bytes > 0) std::memset(data, 0, bytes);
  }

  void activate() override {}
  Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream) noexcept override {}
  void publish(Stream) override {}
  void synchronize(Stream) override {}
  std::function<void()> record(Stream, const std::function<void(Stream)>&) override { return {}; }
};

}  // namespace

Backend& cpu_backend() {
  // Never destroyed, because tensors with static storage may be released after it would be.
  static auto* const backend = new CpuBackend;
  return *backend;
}

}  // namespace tarn
