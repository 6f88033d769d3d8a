#pragma once

#include "tarn/core/shape.h"

namespace tarn::layout {

/// The size of the axis that the shape's layout names `letter`, without its tail, as far as it is
/// known.
inline Dim logical_dim(const Shape& shape, char letter) {
  const Layout& layout = shape.layout();
  const Dim& dim = shape[layout.axis_of(letter)];
  if (layout.block_of(letter) == 1) return dim;
  if (const auto recorded = layout.logical_size(letter)) return *recorded;
  return dim.is_known() ? Dim(Dims{dim.size(), layout.block_of(letter)}.product()) : Dim();
}

}  // namespace tarn::layout
