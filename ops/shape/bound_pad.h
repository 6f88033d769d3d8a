#pragma once

// For rules that fold a Pad into the operator that reads it.

#include <optional>

#include "tarn/graph/rewrite.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {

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
