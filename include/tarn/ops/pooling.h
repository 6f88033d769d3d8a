#pragma once

#include <array>
#include <concepts>
#include <vector>

#include "tarn/ops/pool_options.h"
#include "tarn/ops/registry.h"

namespace tarn {

template <Operand V>
V pool(const V& x, const PoolOptions& options) {
  return call_op("Pooling", options, x);
}

/// The stride defaults to the kernel.
template <Operand V>
V max_pool(const V& x, const Dims& kernel, const Dims& stride = {}, const Dims& pad = {}) {
  return pool(x, {.kernel = kernel, .stride = stride.empty() ? kernel : stride, .pad = pad});
}

/// The stride defaults to the kernel. Padding counts toward the divisor.
template <Operand V>
V avg_pool(const V& x, const Dims& kernel, const Dims& stride = {}, const Dims& pad = {}) {
  return pool(x, {.type = PoolType::avg,
                  .kernel = kernel,
                  .stride = stride.empty() ? kernel : stride,
                  .pad = pad});
}

template <Operand V>
V global_pool(const V& x, PoolType type) {
  return pool(x, {.type = type, .global = true});
}

template <Operand V>
V adaptive_pool(const V& x, PoolType type, const Dims& output_size) {
  return pool(x, {.type = type, .output_size = output_size});
}

template <Operand V>
struct MaxAndIndices {
  V values;
  /// int64 positions in the input's logical (N, C, spatial...) order; -1 for an empty window.
  V indices;
};

/// `options.type` must be `max`.
template <Operand V>
MaxAndIndices<V> max_pool_with_indices(const V& x, const PoolOptions& options) {
  if constexpr (std::same_as<V, Symbol>) {
    const Symbol values = pool(x, options);
    return {values, values.sibling(1)};
  } else {
    const auto outputs = run_op(default_registry().at("Pooling"), options, std::array{x}, 2);
    return {outputs[0], outputs[1]};
  }
}

/// The gradient of `x`, given `y = pool(x, options)` and its gradient `dy`.
template <Operand V>
V pool_backward(const V& dy, const V& x, const V& y, const PoolOptions& options) {
  return call_op("PoolingBackward", options, dy, x, y);
}

}  // namespace tarn
