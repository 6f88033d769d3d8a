#pragma once

// Elements in kernels. Halves are stored as tarn::float16 and tarn::bfloat16, and computed as
// float.

#include <cuda_runtime.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "tarn/core/dtype.h"

namespace tarn::gpu {

template <class T>
inline constexpr bool is_half = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

/// The type in which a kernel computes on `T`.
template <class T>
using Compute = std::conditional_t<is_half<T>, float, T>;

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

/// Any element type to any other, as a C++ cast would. Where that is undefined, from floating point
/// to an integer that cannot hold the value, it saturates, and NaN gives 0.
template <class To, class From>
__device__ To convert(From element) {
  const Compute<From> value = widen(element);
  if constexpr (std::is_floating_point_v<Compute<From>> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value != value) return 0;
    if (value <= static_cast<Compute<From>>(Limits::min())) return Limits::min();
    if (value >= static_cast<Compute<From>>(Limits::max())) return Limits::max();
  }
  return narrow<To>(static_cast<Compute<To>>(value));
}

}  // namespace tarn::gpu
