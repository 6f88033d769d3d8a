#pragma once

#include "tarn/ops/broadcast.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// Each swaps the last two axes of an operand, without moving it. A vector stays as it is.
struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;

  bool operator==(const MatMulOptions&) const = default;
};

/// NumPy's `matmul`: the last two axes are matrices, and the axes before them broadcast. A vector
/// is a row on the left and a column on the right.
template <Operand A, Operand B>
ResultOf<A, B> matmul(const A& a, const B& b, const MatMulOptions& options = {}) {
  return call_op("MatMul", options, a, b);
}

struct GemmOptions {
  double alpha = 1;
  double beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

/// `alpha * matmul(a, b)`.
template <Operand A, Operand B>
ResultOf<A, B> gemm(const A& a, const B& b, const GemmOptions& options = {}) {
  const auto product = matmul(a, b, {options.transpose_a, options.transpose_b});
  return options.alpha == 1 ? product : product * options.alpha;
}

/// `alpha * matmul(a, b) + beta * c`. As in BLAS, `c` is not read if `beta` is 0.
template <Operand A, Operand B, Operand C>
ResultOf<A, B, C> gemm(const A& a, const B& b, const C& c, const GemmOptions& options = {}) {
  if (options.beta == 0) return gemm(a, b, options);
  return gemm(a, b, options) + (options.beta == 1 ? c : c * options.beta);
}

/// A dense layer on the last axis of `x`, with `weights` of shape (out, in).
template <Operand X, Operand W>
ResultOf<X, W> linear(const X& x, const W& weights) {
  return matmul(x, weights, {.transpose_b = true});
}

/// The same, plus a `bias` of shape (out).
template <Operand X, Operand W, Operand B>
ResultOf<X, W, B> linear(const X& x, const W& weights, const B& bias) {
  return linear(x, weights) + bias;
}

}  // namespace tarn
