#include "tests/cuda_stand_in/memory.h"

#include <sanitizer/asan_interface.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace stand_in {
namespace {

constexpr std::size_t largest_allocation = std::size_t{16} << 30;

struct Heap {
  std::mutex mutex;
  /// The size of each allocation, the highest address first.
  std::map<const char*, std::size_t, std::greater<>> sizes;
};

/// Never destroyed, because tensors with static storage may be released after it would be.
Heap& heap() {
  static auto* const only = new Heap;
  return *only;
}

/// A test may open an allocation, to poison guards at its ends. It then stays as the test left it.
bool is_hidden([[maybe_unused]] const char* data, [[maybe_unused]] std::size_t bytes) {
#ifdef TARN_ADDRESS_SANITIZER
  return __asan_address_is_poisoned(data + bytes / 2) != 0;
#else
  return false;
#endif
}

}  // namespace

void* allocate(std::size_t bytes) {
  void* data = nullptr;
  if (bytes > largest_allocation || posix_memalign(&data, 256, bytes) != 0) return nullptr;
  std::memset(data, 0xFF, bytes);
  ASAN_POISON_MEMORY_REGION(data, bytes);
  const std::lock_guard lock(heap().mutex);
  heap().sizes.emplace(static_cast<const char*>(data), bytes);
  return data;
}

void release(void* data) {
  const std::lock_guard lock(heap().mutex);
  heap().sizes.erase(static_cast<const char*>(data));
  std::free(data);
}

bool is_device_memory(const void* pointer) {
  const auto* const byte = static_cast<const char*>(pointer);
  const std::lock_guard lock(heap().mutex);
  const auto below = heap().sizes.lower_bound(byte);
  return below != heap().sizes.end() && std::less_equal()(byte, below->first + below->second);
}

void run_on_device(const std::function<void()>& work) {
  const std::lock_guard lock(heap().mutex);
  std::vector<std::pair<const char*, std::size_t>> hidden;
  for (const auto& [data, bytes] : heap().sizes) {
    if (is_hidden(data, bytes)) hidden.emplace_back(data, bytes);
  }
  for (const auto& [data, bytes] : hidden) ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  work();
  for (const auto& [data, bytes] : hidden) ASAN_POISON_MEMORY_REGION(data, bytes);
}

}  // namespace stand_in
