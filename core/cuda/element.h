#pragma once

// Elements in kernels. Halves are stored as tarn::float16 and tarn::bfloat16, and computed as
// float.

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "core/cast_value.h"
#include "tarn/core/dtype.h"

namespace tarn::gpu {

/// The type in which a kernel computes on `T`.
template <class T>
using Compute = std::conditional_t<HalfFloat<T>, float, T>;

/// Exact.
template <class T>
__device__ Compute<T> widen(T element) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float16>) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element.bits));
    return value;
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return __uint_as_float(static_cast<unsigned>(element.bits) << 16);
  } else {
    return element;
  }
#else
  return element;
#endif
}

/// Rounds to nearest, ties to even.
template <class T>
__device__ T narrow(Compute<T> value) {
#ifdef __CUDA_ARCH__
  T element;
  if constexpr (std::is_same_v<T, float16>) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
  } else {
    element = value;
  }
  return element;
#else
  return T(value);
#endif
}

/// Any element type to any other, by the rules of `cast_value`.
template <class To, class From>
__device__ To convert(From element) {
  return narrow<To>(cast_value<Compute<To>>(widen(element)));
}

}  // namespace tarn::gpu
