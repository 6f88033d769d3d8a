#pragma once

#include <cstdint>

#include "tarn/ops/registry.h"

namespace tarn {

struct SoftmaxOptions {
  /// In memory order. A negative one counts from the end.
  std::int64_t axis = -1;

  bool operator==(const SoftmaxOptions&) const = default;
};

/// `exp(x) / sum(exp(x))` along an axis, without overflow.
template <Operand V>
V softmax(const V& x, std::int64_t axis = -1) {
  return call_op("Softmax", SoftmaxOptions{axis}, x);
}

/// `log(softmax(x))`, which stays finite where the softmax underflows.
template <Operand V>
V log_softmax(const V& x, std::int64_t axis = -1) {
  return call_op("LogSoftmax", SoftmaxOptions{axis}, x);
}

}  // namespace tarn
