#pragma once

// Normalisations: `(x - mean) / sqrt(variance + epsilon) * scale + bias`, with the mean and the
// biased variance taken over different axes.
//
// For all but `layer_norm`, `scale`, `bias` and the statistics are vectors with one number for each
// channel, of any floating-point type. The channels lie along the option `axis`, which is by
// default the C of the input's layout, or 1 if it has none.

#include <cstdint>
#include <optional>

#include "tarn/ops/registry.h"

namespace tarn {

struct BatchNormOptions {
  double epsilon = 1e-5;
  /// The share of each batch in the running statistics, as in PyTorch. ONNX's is 1 less this.
  double momentum = 0.1;
  std::optional<std::int64_t> axis{};

  bool operator==(const BatchNormOptions&) const = default;
};

/// Normalises with the given statistics. In training, the node uses those of the batch and moves
/// the given ones toward them, unless `scale` is frozen or they are not Variables.
template <Operand X, Operand P, Operand S>
ResultOf<X, P, S> batch_norm(const X& x, const P& scale, const P& bias, const S& mean,
                             const S& variance, const BatchNormOptions& options = {}) {
  return call_op("BatchNorm", options, x, scale, bias, mean, variance);
}

/// Normalises each channel over all other axes, in evaluation too.
template <Operand X, Operand P>
ResultOf<X, P> batch_norm_training(const X& x, const P& scale, const P& bias,
                                   const BatchNormOptions& options = {}) {
  return call_op("BatchNormTraining", options, x, scale, bias);
}

struct InstanceNormOptions {
  double epsilon = 1e-5;
  std::optional<std::int64_t> axis{};

  bool operator==(const InstanceNormOptions&) const = default;
};

/// Normalises each channel of each sample. The samples lie along axis 0.
template <Operand X, Operand P>
ResultOf<X, P> instance_norm(const X& x, const P& scale, const P& bias,
                             const InstanceNormOptions& options = {}) {
  return call_op("InstanceNorm", options, x, scale, bias);
}

struct GroupNormOptions {
  std::int64_t groups = 1;
  double epsilon = 1e-5;
  std::optional<std::int64_t> axis{};

  bool operator==(const GroupNormOptions&) const = default;
};

/// Normalises each group of neighbouring channels of each sample. The samples lie along axis 0.
template <Operand X, Operand P>
ResultOf<X, P> group_norm(const X& x, const P& scale, const P& bias,
                          const GroupNormOptions& options) {
  return call_op("GroupNorm", options, x, scale, bias);
}

struct LayerNormOptions {
  /// The first of the axes to normalise over. A negative one counts from the end.
  std::int64_t axis = -1;
  double epsilon = 1e-5;

  bool operator==(const LayerNormOptions&) const = default;
};

/// Normalises over the last axes. `scale` and `bias` have their shape, and the type of `x`.
/// The node's second and third outputs are the mean and `1 / sqrt(variance + epsilon)`.
template <Operand X, Operand P>
ResultOf<X, P> layer_norm(const X& x, const P& scale, const P& bias,
                          const LayerNormOptions& options = {}) {
  return call_op("LayerNorm", options, x, scale, bias);
}

struct LocalResponseOptions {
  /// How many channels a window has. An even one reaches further up than down.
  std::int64_t size = 5;
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
};

/// `x / (bias + alpha * m)^beta`, where m is the mean of the squares in a window of channels, with
/// zeros past the ends. The input has 3 to 5 axes.
template <Operand V>
V local_response_norm(const V& x, const LocalResponseOptions& options = {});

}  // namespace tarn
