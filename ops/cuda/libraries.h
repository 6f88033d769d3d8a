#pragma once

// What the kernels that call cuBLAS and cuDNN share.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>

#include "core/arithmetic.h"
#include "core/cuda/check.h"
#include "tarn/core/device.h"
#include "tarn/core/dtype.h"

namespace tarn::gpu {

/// Both libraries want a workspace aligned to more than scratch is, so a kernel asks for this much
/// more scratch and calls `align_for_library`.
inline constexpr std::size_t library_alignment = 256;

inline std::byte* align_for_library(std::byte* scratch) {
  const auto address = reinterpret_cast<std::uintptr_t>(scratch);
  return scratch + (round_up<std::uintptr_t>(address, library_alignment) - address);
}

/// The libraries' `alpha` or `beta`: 1 or 0, as a double for float64 and otherwise as a float.
inline const void* scale_factor(DType dtype, bool is_one) {
  static constexpr float floats[] = {0, 1};
  static constexpr double doubles[] = {0, 1};
  if (dtype == DType::float64) return &doubles[is_one];
  return &floats[is_one];
}

/// Lets this thread allocate while it is recording a CUDA Graph.
class RelaxedCapture {
 public:
  RelaxedCapture() { check(cudaThreadExchangeStreamCaptureMode(&mode_), "set the capture mode"); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// A library handle for the active `device` that no other thread uses, made on first use.
///
/// Handles are never destroyed, because recorded graphs may use their memory. Those of a thread
/// that ends go to the next thread that needs one.
template <class Handle>
Handle handle_of_this_thread(Device device, Handle (*create)()) {
  struct Spares {
    std::mutex mutex;
    std::multimap<int, Handle> handles;
  };
  static auto* const spares = new Spares;
  struct Held {
    ~Held() {
      const std::lock_guard lock(spares->mutex);
      spares->handles.merge(handles);
    }
    std::map<int, Handle> handles;
  };
  thread_local Held held;

  if (!held.handles.contains(device.index)) {
    const std::lock_guard lock(spares->mutex);
    if (auto spare = spares->handles.extract(device.index)) {
      held.handles.insert(std::move(spare));
    } else {
      const RelaxedCapture relaxed;
      held.handles.emplace(device.index, create());
    }
  }
  return held.handles.at(device.index);
}

}  // namespace tarn::gpu
