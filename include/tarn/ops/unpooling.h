#pragma once

#include "tarn/core/dims.h"
#include "tarn/core/layout.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// Each list has one value for each spatial axis, or is empty for its default. The windows only
/// decide the output's size, `(in - 1) * stride + dilation * (kernel - 1) + 1 - pads`, so they may
/// be left out if that is given.
struct UnpoolOptions {
  Dims kernel{};
  Dims stride{};    ///< 1 by default
  Dims dilation{};  ///< 1 by default
  Dims pad{};       ///< on both sides; or give `pad_begin` and `pad_end`
  Dims pad_begin{};
  Dims pad_end{};
  Dims output_size{};  ///< the spatial sizes, in place of those that the windows give
  /// By default the input's own layout, or channels-first if it has none.
  Layout layout{};
};

/// Puts each value where its index says, and zero everywhere else.
///
/// `indices` is int64, in the shape and layout of `values`. It holds positions in the output's
/// logical (N, C, spatial...) order. -1 is skipped, and any other index out of range is an error.
/// Of several values with one index, the last in logical order wins.
template <Operand V>
V max_unpool(const V& values, const V& indices, const UnpoolOptions& options) {
  return call_op("MaxUnpool", options, values, indices);
}

/// With the output's logical (N, C, spatial...) in an int64 tensor, as in ONNX's `output_shape`.
template <Operand V, Operand S>
ResultOf<V, S> max_unpool(const V& values, const V& indices, const S& output_shape,
                          const UnpoolOptions& options) {
  return call_op("MaxUnpool", options, values, indices, output_shape);
}

}  // namespace tarn
