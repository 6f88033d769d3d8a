#pragma once

// For code that looks into a Pad, such as rules that fold it into the operator that reads it.

#include <optional>
#include <span>

#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {

/// From a Pad's inputs, of which the pads and the axes must be known. It has the axes that were
/// listed, but `before` and `after` for every axis.
Margins margins_of(std::span<const Tensor> values, int rank);

struct BoundPad {
  Symbol input;
  PadMode mode;
  /// One for each axis of `input`, and maybe negative. After the layout pass, the axes are in the
  /// order of memory.
  Dims before;
  Dims after;
  /// What PadMode::constant adds, if that is fixed at bind.
  std::optional<double> value;
};

/// Nothing unless `value` is the result of a Pad.
std::optional<BoundPad> bound_pad(const RewriteContext& context, const Symbol& value);

}  // namespace tarn::shapes
