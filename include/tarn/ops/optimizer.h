#pragma once

// One step of an optimiser on one tensor of weights, in place and with PyTorch's arithmetic.
// nn::Trainer builds these for you. On Symbols they give nodes for a Model's `updates`.
//
// The gradient and the state are float64 for float64 weights, and otherwise float32. State starts
// as zeros.

#include "tarn/ops/registry.h"

namespace tarn {

struct SgdUpdateOptions {
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double rate_scale = 1;  ///< multiplies the learning rate

  bool operator==(const SgdUpdateOptions&) const = default;
};

struct AdamUpdateOptions {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  /// AdamW: the decay shrinks the weights, and stays out of the gradient.
  bool decoupled = false;
  double rate_scale = 1;  ///< multiplies the learning rate

  bool operator==(const AdamUpdateOptions&) const = default;
};

/// An Error if an element is not finite, or so large that its square is not, which Adam's state
/// could not hold. It writes nothing. Put it first among the updates, and it stops all the others.
template <Operand V>
V check_gradient(const V& gradient) {
  return call_op("CheckGradient", {}, gradient);
}

// What changes from step to step is in `controls`, so that one plan serves every step. It is a
// float64 vector of the learning rate and the step's number, which starts at 1. `gradient_scale` is
// a float64 scalar that multiplies the gradient first, as clipping needs.

/// SGD without momentum.
template <Operand V>
V sgd_update(const V& weights, const V& gradient, const V& controls, const V& gradient_scale,
             const SgdUpdateOptions& options = {}) {
  return call_op("SgdUpdate", options, weights, gradient, controls, gradient_scale);
}

template <Operand V>
V sgd_update(const V& weights, const V& gradient, const V& controls, const V& gradient_scale,
             const V& velocity, const SgdUpdateOptions& options) {
  return call_op("SgdUpdate", options, weights, gradient, controls, gradient_scale, velocity);
}

template <Operand V>
V adam_update(const V& weights, const V& gradient, const V& controls, const V& gradient_scale,
              const V& mean, const V& mean_square, const AdamUpdateOptions& options = {}) {
  return call_op("AdamUpdate", options, weights, gradient, controls, gradient_scale, mean,
                 mean_square);
}

}  // namespace tarn
