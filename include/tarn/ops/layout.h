#pragma once

#include "tarn/core/layout.h"
#include "tarn/ops/registry.h"

namespace tarn {

struct ConvertLayoutOptions {
  Layout to{};
  /// By default the input's own layout, or channels-first if it has none.
  Layout from{};
};

/// Moves the elements into another layout, such as "NHWC" or "NCHW16c". The result records its
/// layout. If that is blocked, it also records its logical sizes, and its tails are zero.
template <Operand V>
V to_layout(const V& x, const Layout& to, const Layout& from = {}) {
  return call_op("ConvertLayout", ConvertLayoutOptions{.to = to, .from = from}, x);
}

}  // namespace tarn
