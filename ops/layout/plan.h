#pragma once

#include <vector>

#include "ops/layout/box.h"
#include "tarn/graph/kernel.h"

namespace tarn::layout {

/// Two layouts of one logical (N, C, spatial...).
struct Conversion {
  Layout from;
  Layout to;
  Dims logical_shape;
  DType dtype;
};

/// What a node of "ConvertLayout" or of "ConvertLayoutBackward" does.
Conversion conversion_of(const KernelSpec& spec);

/// Boxes that together cover the destination once, in tiles of at most `tile_bytes`.
std::vector<Box> plan_boxes(const Conversion& conversion, std::int64_t tile_bytes);

}  // namespace tarn::layout
