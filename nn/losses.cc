#include "tarn/nn/losses.h"

#include <cmath>

#include "core/fail.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/loss.h"
#include "tarn/ops/reduce.h"

namespace tarn::nn {
namespace {

Symbol like_output(const Symbol& targets, const Symbol& output) {
  return cast_like(check_shape(targets, output, {"the targets' shape"}), output);
}

}  // namespace

Symbol cross_entropy(const Symbol& logits, const Symbol& labels) {
  return CrossEntropy()(logits, labels);
}

Symbol CrossEntropy::operator()(const Symbol& logits, const Symbol& labels) const {
  const CrossEntropyOptions options{label_smoothing, ignore, axis};
  if (class_weights.empty()) return tarn::cross_entropy(logits, labels, options);
  const Tensor weights = check_range(Tensor::from({std::ssize(class_weights)}, class_weights),
                                     {.what = "a class weight", .least = 0});
  return tarn::cross_entropy(logits, labels, cast(weights, logits.dtype()), options);
}

Symbol binary_cross_entropy(const Symbol& logits, const Symbol& targets) {
  const Symbol wanted = check_range(like_output(targets, logits), {"a target", 0, 1});
  // Unlike softplus(x) - x * wanted, this keeps the small loss of a large, right logit.
  return mean(wanted * softplus(-logits) + (1 - wanted) * softplus(logits));
}

Symbol mse(const Symbol& output, const Symbol& targets) {
  const Symbol error = output - like_output(targets, output);
  return mean(error * error);
}

Symbol l1(const Symbol& output, const Symbol& targets) {
  return mean(abs(output - like_output(targets, output)));
}

Symbol huber(const Symbol& output, const Symbol& targets) { return Huber()(output, targets); }

Symbol Huber::operator()(const Symbol& output, const Symbol& targets) const {
  if (!std::isfinite(delta) || delta <= 0) fail("Huber's delta must be positive, but is {}", delta);
  const Symbol error = output - like_output(targets, output);
  const Symbol bounded = clip(error, -delta, delta);
  return mean(bounded * (error - 0.5 * bounded));
}

}  // namespace tarn::nn
