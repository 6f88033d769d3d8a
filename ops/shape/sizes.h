#pragma once

#include <utility>

#include "tarn/ops/shape.h"

namespace tarn::shapes {

/// The first axis whose size a Shape node gives, and the one after the last.
std::pair<int, int> measured_axes(const ShapeOptions& options, int rank);

}  // namespace tarn::shapes
