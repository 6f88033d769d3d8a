#pragma once

#include <cstdint>

#include "tarn/ops/pool_options.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// Each list has one value for each spatial axis, or is empty for its default. Along an axis, the
/// result has `stride * (in - 1) + dilation * (kernel - 1) + 1 + output_padding` cells, less the
/// pads.
struct ConvTransposeOptions {
  Dims kernel{};    ///< the weights' spatial sizes, which it must match if it is given
  Dims stride{};    ///< 1 by default
  Dims dilation{};  ///< 1 by default
  Dims pad{};       ///< cut from both sides of the result; or give `pad_begin` and `pad_end`
  Dims pad_begin{};
  Dims pad_end{};
  Dims output_padding{};  ///< more cells at the end; fewer than the stride or the dilation
  Dims output_size{};     ///< in place of pads: cuts both sides, or extends the end, to this size
  /// `same_upper` and `same_lower` cut the result down to `in * stride`, unless `output_size` is
  /// given. An odd cell is cut from the end under `same_upper`, and otherwise from the start.
  PoolConvention convention = PoolConvention::valid;
  std::int64_t groups = 1;
  /// Of the input and the result. By default the input's own, or channels-first if it has none.
  Layout layout{};

  bool operator==(const ConvTransposeOptions&) const = default;
};

/// The adjoint of `conv`: each cell of `x`, of shape (N, C, spatial...) with 1 to 3 spatial axes,
/// adds a window of `weights`, of shape (C, M / groups, kernel...). The result is (N, M,
/// spatial...).
template <Operand X, Operand W>
ResultOf<X, W> conv_transpose(const X& x, const W& weights,
                              const ConvTransposeOptions& options = {}) {
  return call_op("ConvTranspose", options, x, weights);
}

/// The same, plus a `bias` of shape (M).
template <Operand X, Operand W, Operand B>
ResultOf<X, W, B> conv_transpose(const X& x, const W& weights, const B& bias,
                                 const ConvTransposeOptions& options = {}) {
  return call_op("ConvTranspose", options, x, weights, bias);
}

}  // namespace tarn
