#pragma once

// What an element-wise kernel computes, as plain data. The maths is in formulas/.

#include <cstdint>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/arithmetic.h"
#include "tarn/core/dtype.h"
#include "tarn/ops/binary_op.h"

namespace tarn::elementwise {

enum class UnaryOp : std::uint8_t {
  identity,
  neg,
  abs,
  sign,
  floor,
  ceil,
  round,
  reciprocal,
  sqrt,
  exp,
  log,
  sin,
  cos,
  erf,
  is_nan,
  logical_not,
  relu,
  leaky_relu,
  elu,
  sigmoid,
  tanh,
  softplus,
  mish,
  silu,
  hard_sigmoid,
  hard_swish,
  gelu,
  gelu_tanh,
};

/// The gradient of a UnaryOp, from that of its output and either its input or its output.
enum class BackwardOp : std::uint8_t {
  abs,
  reciprocal,
  sqrt,
  sin,
  cos,
  erf,
  relu,
  leaky_relu,
  elu,
  sigmoid,
  tanh,
  softplus,
  mish,
  silu,
  hard_sigmoid,
  hard_swish,
  gelu,
  gelu_tanh,
};

enum class TernaryOp : std::uint8_t { where, clip, clip_backward };

using Function = std::variant<UnaryOp, BackwardOp, BinaryOp, TernaryOp>;

inline constexpr int max_operands = 3;

template <class Family>
inline constexpr int operands_of = std::is_same_v<Family, UnaryOp>     ? 1
                                   : std::is_same_v<Family, TernaryOp> ? 3
                                                                       : 2;

constexpr UnaryOp last_of(UnaryOp) { return UnaryOp::gelu_tanh; }
constexpr BackwardOp last_of(BackwardOp) { return BackwardOp::gelu_tanh; }
constexpr BinaryOp last_of(BinaryOp) { return BinaryOp::prelu_by_b; }
constexpr TernaryOp last_of(TernaryOp) { return TernaryOp::clip_backward; }

/// The constants of the functions that have some, such as the slope of leaky_relu.
template <class V>
struct Coefficients {
  V alpha{};
  V beta{};

  template <class Other>
  Coefficients<Other> as() const {
    return {static_cast<Other>(alpha), static_cast<Other>(beta)};
  }
};

struct Formula {
  Function function{};
  Coefficients<double> coefficients{};
};

/// The type in which kernels compute on elements of `dtype`. There are only four, to keep the
/// kernels few.
constexpr DType compute_type(DType dtype) {
  if (dtype == DType::float64 || dtype == DType::uint64) return dtype;
  return is_integer(dtype) ? DType::int64 : DType::float32;
}

/// Calls `visitor(std::type_identity<T>{})` with the C++ type of a compute type.
template <class Visitor>
decltype(auto) visit_compute_type(DType compute, const Visitor& visitor) {
  if (compute == DType::float32) return visitor(std::type_identity<float>{});
  if (compute == DType::float64) return visitor(std::type_identity<double>{});
  if (compute == DType::int64) return visitor(std::type_identity<std::int64_t>{});
  return visitor(std::type_identity<std::uint64_t>{});
}

/// A floating-point number, or a vector of them.
template <class V>
concept Real = !std::is_integral_v<V>;

/// A function's name as a type, which selects its overload of `formula`.
template <auto Op>
struct Is {};

/// Calls `visitor(Is<op>{})`, which returns nothing. `op` must not come after `Last`.
template <auto Last, int First = 0, class Visitor>
TARN_HOST_DEVICE void visit_op(decltype(Last) op, const Visitor& visitor) {
  constexpr auto candidate = static_cast<decltype(Last)>(First);
  if constexpr (candidate != Last) {
    if (op != candidate) return visit_op<Last, First + 1>(op, visitor);
  }
  visitor(Is<candidate>{});
}

}  // namespace tarn::elementwise
