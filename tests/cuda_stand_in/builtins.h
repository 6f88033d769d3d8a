#pragma once

// What nvcc gives to kernels, for the host. One thread runs at a time, and gives way only at a
// barrier or a shuffle, so atomics are plain operations and shared variables are static ones.

#include <math.h>
#include <string.h>

#include <type_traits>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __shared__ static
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  constexpr dim3(unsigned x_size = 1, unsigned y_size = 1, unsigned z_size = 1)
      : x(x_size), y(y_size), z(z_size) {}
  unsigned x, y, z;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline dim3 gridDim, blockDim, blockIdx, threadIdx;

namespace stand_in {

/// The running block's dynamic shared memory.
inline void* shared_memory = nullptr;

/// Ends the process with a message that names the running thread, where a GPU would fault or hang.
[[noreturn]] void trap(const char* what);

/// Waits for the block's other threads.
void meet_block();

/// Waits for the lanes in `mask`, and gives what the lane `source` offered.
unsigned meet_warp(unsigned mask, unsigned offer, unsigned source);

/// The running thread's place in its warp.
unsigned lane();

/// Stores `value`, and returns what was there. Floating-point atomics are left out on purpose:
/// their results depend on the order of threads.
template <class T>
T replace(T* address, std::type_identity_t<T> value) {
  static_assert(std::is_integral_v<T>);
  const T old = *address;
  *address = value;
  return old;
}

}  // namespace stand_in

inline void __syncthreads() { stand_in::meet_block(); }

inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, unsigned flipped) {
  return stand_in::meet_warp(mask, value, stand_in::lane() ^ flipped);
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return stand_in::replace(address, *address == expected ? value : *address);
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return stand_in::replace(address, value > *address ? value : *address);
}
