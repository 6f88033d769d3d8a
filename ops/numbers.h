#pragma once

// Arrays whose element type is known only at run time, for host code and GPU kernels. Each access
// branches on that type, so they suit what is small beside a kernel's main tensors.

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/core/dtype.h"

#ifdef __CUDACC__
#include "core/cuda/element.h"
#endif

namespace tarn {

/// Floating-point elements, read and written as doubles.
struct Numbers {
  /// Null for an input that is not given, and for an output that is not wanted.
  void* data = nullptr;
  DType dtype = DType::float32;
  /// Whether `store` adds to what is there.
  bool adds = false;

  TARN_HOST_DEVICE double operator[](std::int64_t index) const {
    if (dtype == DType::float32) return static_cast<const float*>(data)[index];
    if (dtype == DType::float64) return static_cast<const double*>(data)[index];
    return dtype == DType::float16 ? load_half<float16>(index) : load_half<bfloat16>(index);
  }

  /// Does nothing without `data`.
  TARN_HOST_DEVICE void store(std::int64_t index, double value) const {
    if (data == nullptr) return;
    if (adds) value += (*this)[index];
    if (dtype == DType::float32) {
      static_cast<float*>(data)[index] = static_cast<float>(value);
    } else if (dtype == DType::float64) {
      static_cast<double*>(data)[index] = value;
    } else if (dtype == DType::float16) {
      store_half<float16>(index, static_cast<float>(value));
    } else {
      store_half<bfloat16>(index, static_cast<float>(value));
    }
  }

  /// Where an element is, or null without `data`.
  void* at(std::int64_t index) const {
    if (data == nullptr) return nullptr;
    return static_cast<std::byte*>(data) + static_cast<std::size_t>(index) * size_of(dtype);
  }

 private:
  template <class Half>
  TARN_HOST_DEVICE float load_half(std::int64_t index) const {
#ifdef __CUDA_ARCH__
    return gpu::widen(static_cast<const Half*>(data)[index]);
#else
    return static_cast<const Half*>(data)[index];
#endif
  }

  template <class Half>
  TARN_HOST_DEVICE void store_half(std::int64_t index, float value) const {
#ifdef __CUDA_ARCH__
    static_cast<Half*>(data)[index] = gpu::narrow<Half>(value);
#else
    static_cast<Half*>(data)[index] = Half(value);
#endif
  }
};

}  // namespace tarn
