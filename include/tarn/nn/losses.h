#pragma once

// Each loss is a mean over the batch, as in PyTorch. Apart from cross-entropy, the targets have the
// output's shape and any element type.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::nn {

/// Any function of a model's first output and the targets. A result with axes is averaged.
using Loss = std::function<Symbol(const Symbol& output, const Symbol& targets)>;

/// From logits (N, classes, ...) and integer labels (N, ...).
Symbol cross_entropy(const Symbol& logits, const Symbol& labels);

/// `cross_entropy` with options.
struct CrossEntropy {
  double label_smoothing = 0;
  std::vector<double> class_weights{};
  /// A label that counts for nothing, such as that of padding.
  std::optional<std::int64_t> ignore{};
  std::int64_t axis = 1;  ///< of the classes

  Symbol operator()(const Symbol& logits, const Symbol& labels) const;
};

/// From logits, and targets from 0 to 1.
Symbol binary_cross_entropy(const Symbol& logits, const Symbol& targets);
Symbol mse(const Symbol& output, const Symbol& targets);
Symbol l1(const Symbol& output, const Symbol& targets);
Symbol huber(const Symbol& output, const Symbol& targets);

/// Half the squared error up to `delta`, and linear from there.
struct Huber {
  double delta = 1;

  Symbol operator()(const Symbol& output, const Symbol& targets) const;
};

}  // namespace tarn::nn
