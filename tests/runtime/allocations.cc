#include "tests/runtime/allocations.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {

/// Counts below `operator new`, so that it sees Eigen, OpenMP and tensors too.
std::atomic<int> allocations;

}  // namespace

extern "C" {
#ifdef TARN_ADDRESS_SANITIZER
void __sanitizer_malloc_hook(const volatile void*, std::size_t) { ++allocations; }
#else
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return memalign(alignment, size);
}
int posix_memalign(void** data, std::size_t alignment, std::size_t size) noexcept {
  *data = memalign(alignment, size);
  return *data == nullptr ? ENOMEM : 0;
}
#endif
}

int tarn::test::allocation_count() { return allocations; }
