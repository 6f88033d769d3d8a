#pragma once

// The device's memory. It is the host's, but under AddressSanitizer only work that runs on the
// device may touch it.

#include <cstddef>
#include <functional>

namespace stand_in {

/// Null if that is too much. It holds NaN in every floating-point type.
void* allocate(std::size_t bytes);
void release(void* data);

/// Whether it points into an allocation, or just past one.
bool is_device_memory(const void* pointer);

/// Runs one piece of work at a time, with all allocations in reach.
void run_on_device(const std::function<void()>& work);

}  // namespace stand_in
