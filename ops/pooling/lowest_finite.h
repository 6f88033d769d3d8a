#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"
#include "tarn/core/dtype.h"

namespace tarn::pooling {

/// What `max` gives for a window with no tap in the input.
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

}  // namespace tarn::pooling
