#pragma once

#include <cuda_runtime.h>

#include "tarn/core/backend.h"

namespace tarn::gpu {

/// One GPU. Its order of work rests on CUDA's legacy default stream, which waits for every stream
/// that `create_stream` makes, and which they wait for in turn. Memory is taken and given back in
/// that stream's order, so neither makes the host wait.
class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index);

  void* allocate(std::size_t bytes) override;
  void release(void* data, std::size_t bytes) noexcept override;
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override;
  void zero(void* data, std::size_t bytes, Stream stream) override;
  void activate() override;
  Stream create_stream() override;
  void destroy_stream(Stream stream) noexcept override;
  void publish(Stream stream) override;
  void synchronize(Stream stream) override;
  std::function<void()> record(Stream stream, const std::function<void(Stream)>& work) override;

 private:
  int index_;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace tarn::gpu
