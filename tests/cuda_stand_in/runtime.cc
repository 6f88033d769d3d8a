// Streams and graphs. Work runs as it is queued, unless its stream is being captured.

#include <cuda_runtime.h>

#include <optional>
#include <utility>
#include <vector>

#include "tests/cuda_stand_in/block.h"
#include "tests/cuda_stand_in/memory.h"

struct CUgraph_st {
  std::vector<std::function<void()>> steps;
};

struct CUstream_st {
  std::optional<CUgraph_st> capture;
};

namespace {

/// Few, so that small problems are enough to make kernels loop over their grids.
constexpr int multiprocessors = 4;
/// What this thread queues on another stream meanwhile would be missing from the graph.
thread_local bool is_recording = false;

bool is_capturing(cudaStream_t stream) { return stream != nullptr && stream->capture; }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> step) {
  if (is_capturing(stream)) {
    stream->capture->steps.push_back(std::move(step));
    return cudaSuccess;
  }
  if (is_recording) return cudaErrorInvalidValue;
  stand_in::run_on_device(step);
  return cudaSuccess;
}

template <class T>
cudaError_t answer(T* result, std::type_identity_t<T> value) {
  *result = value;
  return cudaSuccess;
}

bool fits(dim3 size, dim3 limit) {
  return size.x >= 1 && size.y >= 1 && size.z >= 1 && size.x <= limit.x && size.y <= limit.y &&
         size.z <= limit.z;
}

}  // namespace

cudaError_t stand_in::launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 block = config.blockDim;
  if (!fits(config.gridDim, {0x7FFFFFFF, 65535, 65535}) || !fits(block, {1024, 1024, 64}) ||
      block.x * block.y * block.z > 1024 || config.dynamicSmemBytes > std::size_t{48} << 10) {
    return cudaErrorInvalidValue;
  }
  return enqueue(config.stream, [config, body = std::move(thread)] {
    run_grid(config.gridDim, config.blockDim, config.dynamicSmemBytes, body);
  });
}

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorInvalidValue";
}

cudaError_t cudaDriverGetVersion(int* version) { return answer(version, 13000); }
cudaError_t cudaGetDeviceCount(int* count) { return answer(count, 1); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return answer(value, attribute == cudaDevAttrMultiProcessorCount ? multiprocessors : 9);
}

cudaError_t cudaMallocFromPoolAsync(void** data, std::size_t bytes, cudaMemPool_t, cudaStream_t) {
  if (is_recording) return cudaErrorInvalidValue;
  *data = stand_in::allocate(bytes);
  return *data != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t) {
  stand_in::release(data);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  // A graph would keep the host's address, and not what it holds now.
  if (is_recording && !(stand_in::is_device_memory(to) && stand_in::is_device_memory(from))) {
    return cudaErrorInvalidValue;
  }
  return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

cudaError_t cudaMemsetAsync(void* data, int byte, std::size_t bytes, cudaStream_t stream) {
  if (bytes > 0 && !stand_in::is_device_memory(data)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { memset(data, byte, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return answer(stream, new CUstream_st);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return is_recording || is_capturing(stream) ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return answer(status,
                is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (stream == nullptr || is_capturing(stream)) return cudaErrorInvalidValue;
  stream->capture.emplace();
  is_recording = true;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!is_capturing(stream)) return cudaErrorInvalidValue;
  is_recording = false;
  return answer(graph, new CUgraph_st(*std::exchange(stream->capture, std::nullopt)));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned) {
  return answer(executable, new CUgraph_st(*graph));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  if (is_capturing(stream)) return cudaErrorInvalidValue;
  for (const auto& step : graph->steps) stand_in::run_on_device(step);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
