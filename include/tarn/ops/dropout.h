#pragma once

#include <cstdint>

#include "tarn/ops/registry.h"

namespace tarn {

struct DropoutOptions {
  /// The chance that an element becomes zero. A scalar input after the others takes its place.
  double ratio = 0.5;

  bool operator==(const DropoutOptions&) const = default;
};

/// `x` itself. In training, the node is a `random_dropout` with the step's key.
template <Operand V>
V dropout(const V& x, double ratio = 0.5) {
  return call_op("Dropout", DropoutOptions{ratio}, x);
}

struct RandomDropoutOptions {
  /// As in DropoutOptions.
  double ratio = 0.5;
  /// Nodes with the same key drop unrelated elements if this differs.
  std::int64_t stream = 0;
  /// Numbers the elements as if the last axis were axis 1, so that channels-last drops the same.
  bool channels_last = false;

  bool operator==(const RandomDropoutOptions&) const = default;
};

/// Sets some elements to zero, and divides the others by `1 - ratio`. Which ones depends only on
/// `key`, an int64 vector of a seed and a step, on the stream and on each element's index.
template <Operand X, Operand K>
ResultOf<X, K> random_dropout(const X& x, const K& key, const RandomDropoutOptions& options = {}) {
  return call_op("RandomDropout", options, x, key);
}

}  // namespace tarn
