// The one symbol that libtarn_cuda.so exports, which Backend::of looks up.

#include <mutex>
#include <vector>

#include "core/cuda/check.h"
#include "core/fail.h"
#include "ops/cuda/families.h"
#include "runtime/cuda/cuda_backend.h"
#include "tarn/ops/registry.h"

namespace tarn::gpu {
namespace {

constexpr int oldest_compute_capability = 8;

int count_gpus() {
  int driver_version = 0;
  check(cudaDriverGetVersion(&driver_version), "query the NVIDIA driver");
  if (driver_version == 0) fail("cannot use CUDA: no NVIDIA driver is installed");
  int count = 0;
  check(cudaGetDeviceCount(&count), "use CUDA");
  return count;
}

void require_supported(int index) {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index), "query the GPU");
  if (major < oldest_compute_capability) {
    fail("{} has compute capability {}, but Tarn needs {} or later", Device::cuda(index), major,
         oldest_compute_capability);
  }
}

/// The machine's GPUs. Each is started when it is first asked for.
class Gpus {
 public:
  Gpus() : slots_(static_cast<std::size_t>(count_gpus())) { register_kernels(default_registry()); }

  Backend* at(int index) {
    if (index < 0 || index >= std::ssize(slots_)) {
      fail("there is no {}: this machine has {} GPU(s)", Device::cuda(index), slots_.size());
    }
    Backend*& slot = slots_[static_cast<std::size_t>(index)];
    const std::lock_guard lock(mutex_);
    if (slot == nullptr) {
      require_supported(index);
      slot = new CudaBackend(index);
    }
    return slot;
  }

 private:
  std::mutex mutex_;
  std::vector<Backend*> slots_;
};

}  // namespace
}  // namespace tarn::gpu

extern "C" [[gnu::visibility("default")]] tarn::Backend* tarn_cuda_backend(int index) {
  // Never destroyed, because tensors with static storage may be released after it would be.
  static auto* const gpus = new tarn::gpu::Gpus;
  return gpus->at(index);
}
