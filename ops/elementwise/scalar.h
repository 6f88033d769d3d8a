#pragma once

// The formulas on single numbers: for the GPU, and for the types that have no vector kernels.

#include <cmath>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "core/cast_value.h"
#include "ops/elementwise/formula.h"

namespace tarn::elementwise::scalar {

using std::abs, std::ceil, std::copysign, std::floor, std::isnan, std::rint;
using std::cos, std::erf, std::exp, std::expm1, std::log, std::log1p, std::sin, std::tanh;
using std::fma, std::fmod, std::hypot, std::sqrt;

template <class V>
TARN_HOST_DEVICE V select(bool condition, V yes, V no) {
  return condition ? yes : no;
}

template <class V>
TARN_HOST_DEVICE V maximum(V a, V b) {
  return a > b || holds_nan(a) ? a : b;
}

template <class V>
TARN_HOST_DEVICE V minimum(V a, V b) {
  return a < b || holds_nan(a) ? a : b;
}

/// A square, and the first power in its gradient, cost one multiplication at most.
template <class V>
TARN_HOST_DEVICE V pow(V a, V b) {
  if (b == V(1)) return a;
  return b == V(2) ? a * a : std::pow(a, b);
}

template <class V>
TARN_HOST_DEVICE V mul_add(V a, V b, V c) {
  return a * b + c;
}

/// A product that is rounded even where the compiler fuses others with a later sum, as nvcc does.
template <class V>
TARN_HOST_DEVICE V unfused_mul(V a, V b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<V, float>) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#else
  return a * b;
#endif
}

#include "ops/elementwise/formulas/all-inl.h"

/// A function that is picked at run time. Each call site holds the code of all up to `Last`.
template <auto Last, class V, class... Operands>
TARN_HOST_DEVICE V apply_up_to(decltype(Last) op, const Coefficients<V>& coefficients,
                               Operands... operands) {
  V result;
  visit_op<Last>(op, [&]<auto Op>(Is<Op>) { result = evaluate<Op>(coefficients, operands...); });
  return result;
}

template <class V>
TARN_HOST_DEVICE V apply(BinaryOp op, V a, V b) {
  return apply_up_to<last_of(BinaryOp{})>(op, Coefficients<V>{}, a, b);
}

}  // namespace tarn::elementwise::scalar
