#pragma once

#include <cstdint>

#include "tarn/ops/pool_options.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// The windows lie as in pooling. Each list has one value for each spatial axis, or is empty for
/// its default.
struct ConvOptions {
  Dims kernel{};    ///< the weights' spatial sizes, which it must match if it is given
  Dims stride{};    ///< 1 by default
  Dims dilation{};  ///< 1 by default
  Dims pad{};       ///< on both sides; or give `pad_begin` and `pad_end`
  Dims pad_begin{};
  Dims pad_end{};
  PoolConvention convention = PoolConvention::valid;
  std::int64_t groups = 1;
  /// Of the input and the result: channels-first or channels-last. By default the input's own, or
  /// channels-first if it has none. The weights lie the same way for both.
  Layout layout{};

  bool operator==(const ConvOptions&) const = default;
};

/// Cross-correlates `x` of shape (N, C, spatial...), with 1 to 3 spatial axes, with `weights` of
/// shape (M, C / groups, kernel...). The result is (N, M, spatial...).
template <Operand X, Operand W>
ResultOf<X, W> conv(const X& x, const W& weights, const ConvOptions& options = {}) {
  return call_op("Conv", options, x, weights);
}

/// The same, plus a `bias` of shape (M).
template <Operand X, Operand W, Operand B>
ResultOf<X, W, B> conv(const X& x, const W& weights, const B& bias,
                       const ConvOptions& options = {}) {
  return call_op("Conv", options, x, weights, bias);
}

}  // namespace tarn
