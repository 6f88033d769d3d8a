#include "runtime/cuda/cuda_backend.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

#include "core/cuda/check.h"
#include "core/fail.h"

namespace tarn::gpu {
namespace {

/// Owns a CUDA handle. A destructor has nobody to tell of a failure, and the failures that these
/// calls can meet stay with the device, so the next checked call reports them.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

cudaStream_t native(Stream stream) { return static_cast<cudaStream_t>(stream); }

bool is_being_captured(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status), "query a stream");
  return status != cudaStreamCaptureStatusNone;
}

/// On a stream of its own, because no thread may use the default stream while a stream that is
/// ordered with it is being captured.
Owned<cudaGraph_t> capture(const std::function<void(Stream)>& work) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  const Owned<cudaStream_t> owner(stream, cudaStreamDestroy);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "record a CUDA graph");
  cudaGraph_t graph = nullptr;
  try {
    work(stream);
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph), "record a CUDA graph");
  return {graph, cudaGraphDestroy};
}

}  // namespace

CudaBackend::CudaBackend(int index) : index_(index) {
  activate();
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, index};
  check(cudaMemPoolCreate(&pool_, &properties), "make a pool of GPU memory");
  // By default the pool would shrink at every synchronisation, and growing it again is slow.
  std::uint64_t kept_bytes = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept_bytes),
        "set up a pool of GPU memory");
}

void* CudaBackend::allocate(std::size_t bytes) {
  activate();
  void* data = nullptr;
  const cudaError_t status =
      cudaMallocFromPoolAsync(&data, std::max<std::size_t>(bytes, 1), pool_, nullptr);
  if (status == cudaErrorMemoryAllocation) {
    fail("out of memory on {}: cannot allocate {} bytes", Device::cuda(index_), bytes);
  }
  check(status, "allocate GPU memory");
  return data;
}

void CudaBackend::release(void* data, std::size_t) noexcept {
  if (cudaSetDevice(index_) == cudaSuccess) cudaFreeAsync(data, nullptr);
}

void CudaBackend::copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  if (bytes == 0 || to == from) return;
  activate();
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, native(stream)), "copy GPU memory");
}

void CudaBackend::zero(void* data, std::size_t bytes, Stream stream) {
  if (bytes == 0) return;
  activate();
  check(cudaMemsetAsync(data, 0, bytes, native(stream)), "clear GPU memory");
}

void CudaBackend::activate() { check(cudaSetDevice(index_), "use the GPU"); }

Stream CudaBackend::create_stream() {
  activate();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamDefault), "create a stream");
  return stream;
}

void CudaBackend::destroy_stream(Stream stream) noexcept { cudaStreamDestroy(native(stream)); }

void CudaBackend::publish(Stream stream) {
  if (stream == nullptr) return;
  activate();
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  const Owned<cudaEvent_t> owner(event, cudaEventDestroy);
  check(cudaEventRecord(event, native(stream)), "record an event");
  check(cudaStreamWaitEvent(nullptr, event, 0), "order two streams");
}

void CudaBackend::synchronize(Stream stream) {
  activate();
  check(cudaStreamSynchronize(native(stream)), "finish the GPU's work");
}

std::function<void()> CudaBackend::record(Stream stream, const std::function<void(Stream)>& work) {
  activate();
  if (stream == nullptr || is_being_captured(native(stream))) return {};
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiate(&graph, capture(work).get(), 0), "build a CUDA graph");
  return [owner = Owned<cudaGraphExec_t>(graph, cudaGraphExecDestroy), stream, work] {
    // A graph cannot be launched into a capture that the caller has begun since.
    if (is_being_captured(native(stream))) return work(stream);
    check(cudaGraphLaunch(owner.get(), native(stream)), "launch a CUDA graph");
  };
}

}  // namespace tarn::gpu
