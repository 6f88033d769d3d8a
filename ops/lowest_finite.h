#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"
#include "tarn/core/dtype.h"

namespace tarn {

template <class T>
TARN_HOST_DEVICE T lowest_finite() {
  if constexpr (HalfFloat<T>) {
    T lowest;
    lowest.bits = std::is_same_v<T, float16> ? 0xFBFF : 0xFF7F;
    return lowest;
  } else {
    return std::numeric_limits<T>::lowest();
  }
}

inline double lowest_finite(DType dtype) {
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) {
    return static_cast<double>(lowest_finite<T>());
  });
}

}  // namespace tarn
