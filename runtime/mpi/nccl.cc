#include "runtime/mpi/nccl.h"

#ifndef TARN_NCCL

bool tarn::mpi::sum_with_nccl(ProcessGroup&, std::span<const Tensor>) { return false; }

#else

#include <dlfcn.h>
#include <nccl.h>

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "tarn/core/backend.h"

namespace tarn::mpi {
namespace {

/// It is loaded for the first sum on a GPU, so that work on the CPU needs no NCCL.
class Nccl {
 public:
  Nccl(ProcessGroup& group, Device device) : device_(device) {
    Backend::of(device).activate();
    ncclUniqueId id{};
    if (group.rank() == 0) check(find<decltype(ncclGetUniqueId)>("ncclGetUniqueId")(&id));
    group.broadcast(std::array{Tensor::view(&id, {{sizeof id}, DType::uint8})});
    check(find<decltype(ncclCommInitRank)>("ncclCommInitRank")(&communicator_, group.size(), id,
                                                               group.rank()));
  }

  void sum(std::span<const Tensor> tensors) const {
    if (tensors[0].device() != device_) {
      fail("this rank has joined NCCL on {}, and cannot use {}", device_, tensors[0].device());
    }
    Backend::of(device_).activate();
    for (const Tensor& tensor : tensors) {
      check(all_reduce_(tensor.raw_data(), tensor.raw_data(),
                        static_cast<std::size_t>(tensor.size()),
                        tensor.dtype() == DType::float64 ? ncclFloat64 : ncclFloat32, ncclSum,
                        communicator_, nullptr));
    }
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    void* const function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    if (function == nullptr) fail("cannot load NCCL: {}", dlerror());
    return reinterpret_cast<Function*>(function);
  }

  void check(ncclResult_t result) const {
    if (result == ncclSuccess) return;
    fail("NCCL failed: {}", find<decltype(ncclGetErrorString)>("ncclGetErrorString")(result));
  }

  void* library_ = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
  decltype(&ncclAllReduce) all_reduce_ = find<decltype(ncclAllReduce)>("ncclAllReduce");
  Device device_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

bool sum_with_nccl(ProcessGroup& group, std::span<const Tensor> tensors) {
  const auto is_on_that_gpu = [&](const Tensor& tensor) {
    return !tensor.device().is_cpu() && tensor.device() == tensors[0].device();
  };
  if (tensors.empty() || !std::ranges::all_of(tensors, is_on_that_gpu)) return false;
  static const Nccl nccl(group, tensors[0].device());
  nccl.sum(tensors);
  return true;
}

}  // namespace tarn::mpi

#endif
