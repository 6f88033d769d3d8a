#pragma once

#include <cstdint>

#include "tarn/ops/reduce_options.h"
#include "tarn/ops/registry.h"

namespace tarn {

template <Operand V>
V sum(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceSum", options, x);
}

/// The mean of integers is rounded toward zero, unless `out_dtype` is a floating-point type.
template <Operand V>
V mean(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceMean", options, x);
}

template <Operand V>
V prod(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceProd", options, x);
}

/// The largest element. `maximum` compares two tensors.
template <Operand V>
V max(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceMax", options, x);
}

/// The smallest element. `minimum` compares two tensors.
template <Operand V>
V min(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceMin", options, x);
}

/// Takes NaN as 0.
template <Operand V>
V nansum(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceNanSum", options, x);
}

/// Takes NaN as 1.
template <Operand V>
V nanprod(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceNanProd", options, x);
}

enum class Norm : std::uint8_t { l1, l2 };

template <Operand V>
V norm(const V& x, Norm kind, const ReduceOptions& options = {}) {
  return call_op(kind == Norm::l1 ? "ReduceL1" : "ReduceL2", options, x);
}

/// The L2 norm. It does not overflow or underflow where the result fits.
template <Operand V>
V norm(const V& x, const ReduceOptions& options = {}) {
  return norm(x, Norm::l2, options);
}

template <Operand V>
V sum_square(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceSumSquare", options, x);
}

/// `log(sum(exp(x)))`, without overflow.
template <Operand V>
V logsumexp(const V& x, const ReduceOptions& options = {}) {
  return call_op("ReduceLogSumExp", options, x);
}

/// Where the first NaN is, or else the first maximum, counting in row-major order over the
/// reduced axes.
template <Operand V>
V argmax(const V& x, const ReduceOptions& options = {}) {
  return call_op("ArgMax", options, x);
}

template <Operand V>
V argmin(const V& x, const ReduceOptions& options = {}) {
  return call_op("ArgMin", options, x);
}

/// Undoes a broadcast: sums `x` down to the shape of `like`, whose elements are not read.
template <Operand X, Operand Like>
ResultOf<X, Like> sum_to(const X& x, const Like& like) {
  return call_op("SumTo", {}, x, like);
}

/// Reduces `outer(big, lhs)` to the shape of `like`, with broadcasting and no temporary. The result
/// has the type of `big`, a floating-point one. The other operands may have any.
template <Operand Big, Operand Lhs, Operand Like>
ResultOf<Big, Lhs, Like> fused_reduce(const Big& big, const Lhs& lhs, const Like& like,
                                      const FusedReduceOptions& options = {}) {
  return call_op("FusedReduce", options, big, lhs, like);
}

/// The same for `outer(big, inner(lhs, rhs))`.
template <Operand Big, Operand Lhs, Operand Rhs, Operand Like>
ResultOf<Big, Lhs, Rhs, Like> fused_reduce(const Big& big, const Lhs& lhs, const Rhs& rhs,
                                           const Like& like, const FusedReduceOptions& options) {
  return call_op("FusedReduce", options, big, lhs, rhs, like);
}

}  // namespace tarn
