#pragma once

// What losses are made of. tarn/nn/losses.h has the usual ones, ready for a Trainer.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "tarn/ops/registry.h"
#include "tarn/ops/unary.h"

namespace tarn {

struct CrossEntropyOptions {
  /// The part of each target that is spread evenly over all classes.
  double label_smoothing = 0;
  /// A label that counts for nothing, such as that of padding.
  std::optional<std::int64_t> ignore{};
  /// The logits' axis of classes. A negative one counts from the end.
  std::int64_t axis = 1;

  bool operator==(const CrossEntropyOptions&) const = default;
};

/// The outputs of the CrossEntropy operator, for `Symbol::sibling`.
struct CrossEntropyOutput {
  enum Index : std::uint8_t {
    loss,
    gradient,  ///< of the loss, with respect to the logits
    weight,    ///< float64: what the mean divides by
    accuracy,  ///< float64: how often the first of the largest logits is the label's
    labels,    ///< float64: how many are not ignored
  };
};

namespace detail {

template <Operand V>
V as_labels(const V& labels) {
  return is_integer(labels.dtype()) && labels.dtype() != DType::int64 ? cast(labels, DType::int64)
                                                                      : labels;
}

}  // namespace detail

/// The mean of `-log(softmax(logits)[label])`. The labels are integers, in the shape of the logits
/// without their axis of classes. One that is out of range is an Error. If none counts, it is 0.
template <Operand X, Operand L>
ResultOf<X, L> cross_entropy(const X& logits, const L& labels,
                             const CrossEntropyOptions& options = {}) {
  return call_op("CrossEntropy", options, logits, detail::as_labels(labels));
}

/// The same, as a mean in which each sample has the weight of its class.
template <Operand X, Operand L, Operand W>
ResultOf<X, L, W> cross_entropy(const X& logits, const L& labels, const W& class_weights,
                                const CrossEntropyOptions& options = {}) {
  return call_op("CrossEntropy", options, logits, detail::as_labels(labels), class_weights);
}

/// `x`, through which no gradient flows.
template <Operand V>
V stop_gradient(const V& x) {
  return call_op("StopGradient", {}, x);
}

struct CheckRangeOptions {
  /// How the message refers to an element, such as "the loss".
  std::string what = "a value";
  double least = std::numeric_limits<double>::lowest();
  double most = std::numeric_limits<double>::max();

  bool operator==(const CheckRangeOptions&) const = default;
};

/// `x`, if every element is in the range, which by default is that of the finite numbers. Otherwise
/// it is an Error, and a run that meets it writes no Variable. ONNX has no such check, so a saved
/// model leaves it out.
template <Operand V>
V check_range(const V& x, const CheckRangeOptions& options = {}) {
  return call_op("CheckRange", options, x);
}

struct CheckShapeOptions {
  std::string what = "the shape";

  bool operator==(const CheckShapeOptions&) const = default;
};

/// `x`, if it has the shape of `like`, and otherwise an Error. It guards against a broadcast.
template <Operand X, Operand L>
ResultOf<X, L> check_shape(const X& x, const L& like, const CheckShapeOptions& options = {}) {
  return call_op("CheckShape", options, x, like);
}

}  // namespace tarn
