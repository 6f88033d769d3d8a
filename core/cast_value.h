#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "core/arithmetic.h"

namespace tarn {

/// For integers too.
template <class T>
TARN_HOST_DEVICE bool holds_nan([[maybe_unused]] T value) {
  if constexpr (std::floating_point<T>) {
    return std::isnan(value);
  } else {
    return false;
  }
}

/// A C++ cast between built-in types. Where that is undefined, from floating point to an integer
/// that cannot hold the value, it saturates, and NaN gives 0.
template <class To, class From>
TARN_HOST_DEVICE To cast_value(From value) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value < 0 && value <= static_cast<From>(Limits::min())) return Limits::min();
    if (holds_nan(value)) return 0;
  }
  return static_cast<To>(value);
}

}  // namespace tarn
