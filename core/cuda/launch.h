#pragma once

// Starting kernels, and a thread's place in its grid.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/cuda/check.h"
#include "tarn/core/device.h"

namespace tarn::gpu {

inline constexpr int warp_size = 32;
inline constexpr int default_block_size = 256;
/// What a block may use on every supported GPU.
inline constexpr std::size_t most_shared_bytes = std::size_t{48} << 10;

/// How many multiprocessors a GPU has. For the prepare phase.
int multiprocessor_count(Device device);

struct LaunchShape {
  dim3 grid;
  dim3 block = default_block_size;
  /// The size of `shared_memory()`.
  std::size_t shared_bytes = 0;
};

/// Enough blocks for one thread for each item, as far as a grid goes. The kernel loops:
/// `for (auto i = grid_thread(); i < items; i += grid_threads())`.
inline LaunchShape threads_for_each(std::int64_t items, int block_size = default_block_size) {
  constexpr std::int64_t most_threads = std::int64_t{1} << 30;
  const auto blocks = ceil_div<std::int64_t>(min_of(items, most_threads), block_size);
  return {static_cast<unsigned>(max_of<std::int64_t>(blocks, 1)),
          static_cast<unsigned>(block_size)};
}

/// Queues a kernel on `stream`, or throws.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape, Stream stream,
            const Arguments&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = shape.grid;
  config.blockDim = shape.block;
  config.dynamicSmemBytes = shape.shared_bytes;
  config.stream = static_cast<cudaStream_t>(stream);
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

#if defined(__CUDACC__) || defined(TARN_CUDA_STAND_IN)

/// This thread's number in a grid and blocks that only use x.
template <class Index = std::int64_t>
__device__ Index grid_thread() {
  return static_cast<Index>(blockIdx.x) * static_cast<Index>(blockDim.x) +
         static_cast<Index>(threadIdx.x);
}

template <class Index = std::int64_t>
__device__ Index grid_threads() {
  return static_cast<Index>(gridDim.x) * static_cast<Index>(blockDim.x);
}

/// The block's `LaunchShape::shared_bytes`, aligned to 16, with any contents.
template <class T>
__device__ T* shared_memory() {
#ifdef TARN_CUDA_STAND_IN
  return static_cast<T*>(stand_in::shared_memory);
#else
  extern __shared__ uint4 shared_words[];
  return reinterpret_cast<T*>(shared_words);
#endif
}

#endif

}  // namespace tarn::gpu
