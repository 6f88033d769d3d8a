#pragma once

// Cross-entropy over the middle axis of [outer, classes, inner], for every device. A row is the
// logits of one label. A run tallies the labels, works through the rows, and sums their scores.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"
#include "tarn/ops/loss.h"

namespace tarn::losses {

struct Plan {
  explicit Plan(const KernelSpec& spec);

  /// Where a row's first logit is. The others follow `inner` apart.
  TARN_HOST_DEVICE std::int64_t start_of(std::int64_t row) const {
    return row / inner * classes * inner + row % inner;
  }
  TARN_HOST_DEVICE bool is_ignored(std::int64_t label) const { return ignores && label == ignored; }
  TARN_HOST_DEVICE bool is_class(std::int64_t label) const { return label >= 0 && label < classes; }

  std::int64_t rows;
  std::int64_t classes;
  std::int64_t inner;
  double smoothing;
  std::int64_t ignored;
  bool ignores;
  /// By CrossEntropyOutput.
  Request requests[5];
};

/// Sums over the labels that count, and over the classes.
struct Tally {
  double labels;
  double label_weight;
  double class_weight;

  TARN_HOST_DEVICE Tally operator+(const Tally& other) const {
    return {labels + other.labels, label_weight + other.label_weight,
            class_weight + other.class_weight};
  }
};

struct Score {
  double loss;
  double hits;

  TARN_HOST_DEVICE Score operator+(const Score& other) const {
    return {loss + other.loss, hits + other.hits};
  }
};

/// A row's target distribution, as its part of the mean: class c has `spread` times its weight, and
/// the label has `peak` more. The loss is the sum of target(c) * -log(p(c)), and the gradient is
/// `mass * p(c) - target(c)`.
template <class V>
struct Target {
  TARN_HOST_DEVICE Target(const Plan& plan, const Tally& tally, double weight_of_label) {
    const double share = tally.label_weight == 0 ? 0 : 1 / tally.label_weight;
    peak = static_cast<V>((1 - plan.smoothing) * weight_of_label * share);
    spread = static_cast<V>(plan.smoothing / static_cast<double>(plan.classes) * share);
    mass = static_cast<V>(peak + spread * tally.class_weight);
  }

  TARN_HOST_DEVICE V of(V class_weight, bool is_label) const {
    return spread * class_weight + (is_label ? peak : V(0));
  }

  V peak;
  V spread;
  V mass;
};

/// A class's part of the loss. One with no target has none, even if its logit is -infinity.
template <class V>
TARN_HOST_DEVICE V loss_part(V target, V log_probability) {
  return target == 0 ? V(0) : -target * log_probability;
}

/// The tensors of one call. Class weights that are not given are null.
template <class T>
struct Operands {
  explicit Operands(const KernelCall& call)
      : logits(call.input<T>(0)),
        labels(call.input<std::int64_t>(1)),
        class_weights(call.inputs.size() > 2 ? call.input<T>(2) : nullptr),
        loss(call.output<T>(CrossEntropyOutput::loss)),
        gradient(call.output<T>(CrossEntropyOutput::gradient)),
        weight(call.output<double>(CrossEntropyOutput::weight)),
        accuracy(call.output<double>(CrossEntropyOutput::accuracy)),
        label_count(call.output<double>(CrossEntropyOutput::labels)) {}

  /// Stores the scalar outputs through `put(request, pointer, value)`.
  template <class Put>
  TARN_HOST_DEVICE void report(const Plan& plan, const Tally& tally, const Score& total,
                               const Put& put) const {
    put(plan.requests[CrossEntropyOutput::loss], loss, total.loss);
    put(plan.requests[CrossEntropyOutput::weight], weight, tally.label_weight);
    put(plan.requests[CrossEntropyOutput::accuracy], accuracy,
        total.hits / max_of(tally.labels, 1.0));
    put(plan.requests[CrossEntropyOutput::labels], label_count, tally.labels);
  }

  const T* logits;
  const std::int64_t* labels;
  const T* class_weights;
  T* loss;
  T* gradient;
  double* weight;
  double* accuracy;
  double* label_count;
};

/// For Kernel::explain_failure.
std::function<std::string(std::int64_t)> explain_bad_label(const Plan& plan);

namespace cpu {
Kernel prepare_cross_entropy(const KernelSpec& spec);
}

}  // namespace tarn::losses
