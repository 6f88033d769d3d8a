#pragma once

// Other ways to say a channels-first pooling, for those that no one ONNX operator does.

#include <optional>

#include "io/onnx/ops/padding.h"

namespace tarn::pooling_forms {

inline constexpr int first_spatial = 2;

template <class Options>
std::int64_t extent(const Options& options, int axis) {
  return extent_of(options.kernel[axis], value_or(options.dilation, axis, 1));
}

template <class Options>
OnnxPadding given_pads(const Options& options) {
  return listed_pads(options, options.kernel.size());
}

/// The same windows under other pads, and their convention.
PoolOptions with_pads(PoolOptions options, const OnnxPadding& pads);
/// The padding that a convention comes to. It stays automatic only if it depends on an open size.
OnnxPadding padding_of(const PoolOptions& options, const Shape& x);
/// The pads under which `valid` gives the same windows: they take in what overhangs the padding.
OnnxPadding with_overhang(const PoolOptions& options, const Shape& x);
/// Global or adaptive windows as sliding ones, if the sizes are known and divide evenly.
std::optional<PoolOptions> as_sliding(PoolOptions options, const Shape& x);

// Each gives the result of `pool(x, options)`.

/// Cuts off what negative end pads crop.
Symbol pool_cropped(const Symbol& x, const PoolOptions& options);
/// Pads `x` itself, with what has no effect on the result or, for `avg`, with zeros that count.
Symbol pool_padded(const Symbol& x, const PoolOptions& options);
Symbol sum_from_average(const Symbol& x, const PoolOptions& options);
Symbol average_from_sums(const Symbol& x, const PoolOptions& options);
Symbol lp_from_sums(const Symbol& x, const PoolOptions& options);
/// Adaptive `max` or `sum`, one axis at a time: gathers each window's cells, and reduces them.
Symbol gathered_windows(Symbol x, const PoolOptions& options);

}  // namespace tarn::pooling_forms
