#pragma once

// What nvcc gives to kernels, for the host. One thread runs at a time, and gives way only at a
// barrier or a shuffle, so atomics are plain operations and shared variables are static ones.

#include <math.h>
#include <string.h>

#include <bit>
#include <cstdint>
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

/// Waits for the block's other threads, and counts those whose `vote` is true.
int meet_block(bool vote);

struct WarpReply {
  /// What the lane `source` offered.
  std::uint64_t value;
  /// The lanes that offered something other than 0.
  unsigned ballot;
};

/// Waits for the lanes in `mask`.
WarpReply meet_warp(unsigned mask, std::uint64_t offer, unsigned source);

/// The running thread's place in its warp.
unsigned lane();

template <class T>
T shuffle(unsigned mask, T value, unsigned source) {
  static_assert(std::is_arithmetic_v<T>);
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = meet_warp(mask, bits, source).value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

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

inline void __syncthreads() { stand_in::meet_block(false); }
inline int __syncthreads_count(int vote) { return stand_in::meet_block(vote != 0); }
inline int __syncthreads_or(int vote) { return stand_in::meet_block(vote != 0) != 0; }
inline void __syncwarp(unsigned mask = ~0U) { stand_in::meet_warp(mask, 0, 0); }
inline void __threadfence() {}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return stand_in::meet_warp(mask, vote != 0, 0).ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width = 32) {
  return stand_in::shuffle(mask, value, stand_in::lane() / width * width + source % width);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = 32) {
  const unsigned lane = stand_in::lane();
  return stand_in::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = 32) {
  const unsigned lane = stand_in::lane();
  return stand_in::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flipped, unsigned width = 32) {
  const unsigned lane = stand_in::lane();
  const unsigned source = lane ^ flipped;
  return stand_in::shuffle(mask, value, source / width <= lane / width ? source : lane);
}

template <class T>
T atomicExch(T* address, std::type_identity_t<T> value) {
  return stand_in::replace(address, value);
}

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return stand_in::replace(address, *address == expected ? value : *address);
}

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return stand_in::replace(address, *address + value);
}

template <class T>
T atomicMin(T* address, std::type_identity_t<T> value) {
  return stand_in::replace(address, value < *address ? value : *address);
}

template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return stand_in::replace(address, value > *address ? value : *address);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline double rsqrt(double value) { return 1 / sqrt(value); }
