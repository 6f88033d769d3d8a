#pragma once

#include <cstdint>

#include "tarn/core/dims.h"

namespace tarn {

/// From an option that has one value for each axis, or is empty for its default.
inline std::int64_t value_or(const Dims& values, int axis, std::int64_t fallback) {
  return values.empty() ? fallback : values[axis];
}

}  // namespace tarn
