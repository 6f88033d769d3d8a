#pragma once

// Reductions across a warp or a block, of any trivial type. The order of operations is fixed, so
// the result has the same bits in every run.

#include <cuda_runtime.h>

#include "core/cuda/launch.h"

namespace tarn::gpu {

inline constexpr unsigned whole_warp = 0xFFFFFFFF;

/// The value of the lane whose number is this one's xor `distance`. The whole warp must call it.
template <class T>
__device__ T exchange_in_warp(T value, int distance) {
  unsigned words[ceil_div(sizeof(T), sizeof(unsigned))] = {};
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_xor_sync(whole_warp, word, distance);
  memcpy(static_cast<void*>(&value), words, sizeof value);
  return value;
}

/// Combines the values of each run of `width` lanes, a power of two. The run's first lane gets the
/// result in lane order, and the others get the same if `combine` commutes. The whole warp must
/// call it.
template <class T, class Combine>
__device__ T reduce_in_warp(T value, const Combine& combine, int width = warp_size) {
  for (int distance = 1; distance < width; distance *= 2) {
    value = combine(value, exchange_in_warp(value, distance));
  }
  return value;
}

/// Combines the values of a block of whole warps along x, in thread order, and gives every thread
/// the result. The whole block must call it.
template <class T, class Combine>
__device__ T reduce_in_block(T value, const Combine& combine) {
  // Raw bytes, because shared variables cannot have initialisers.
  struct Slot {
    alignas(T) unsigned char bytes[sizeof(T)];
  };
  __shared__ Slot of_warp[warp_size];
  value = reduce_in_warp(value, combine);
  if (threadIdx.x % warp_size == 0) memcpy(&of_warp[threadIdx.x / warp_size], &value, sizeof value);
  __syncthreads();
  for (unsigned warp = 0; warp < blockDim.x / warp_size; ++warp) {
    T next = value;
    memcpy(static_cast<void*>(&next), &of_warp[warp], sizeof next);
    value = warp == 0 ? next : combine(value, next);
  }
  __syncthreads();
  return value;
}

}  // namespace tarn::gpu
