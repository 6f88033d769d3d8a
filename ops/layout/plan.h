#pragma once

#include "ops/layout/pieces.h"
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

/// Pieces that together cover the destination once. Its tails are fills.
Pieces pieces_of(const Conversion& conversion);

}  // namespace tarn::layout
