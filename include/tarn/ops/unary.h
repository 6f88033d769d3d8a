#pragma once

// Functions of each element. The result has the shape and layout of the operand.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>

#include "tarn/ops/registry.h"
#include "tarn/ops/shape.h"

namespace tarn {

// So that Tarn's functions of the same names do not hide these.
using std::abs;
using std::ceil;
using std::cos;
using std::erf;
using std::exp;
using std::floor;
using std::log;
using std::round;
using std::sin;
using std::sqrt;
using std::tanh;

template <Operand V>
V neg(const V& x) {
  return call_op("Neg", {}, x);
}

template <Operand V>
V operator-(const V& x) {
  return neg(x);
}

template <Operand V>
V abs(const V& x) {
  return call_op("Abs", {}, x);
}

/// -1, 0, 1 or NaN.
template <Operand V>
V sign(const V& x) {
  return call_op("Sign", {}, x);
}

template <Operand V>
V floor(const V& x) {
  return call_op("Floor", {}, x);
}

template <Operand V>
V ceil(const V& x) {
  return call_op("Ceil", {}, x);
}

/// Ties go to the even integer.
template <Operand V>
V round(const V& x) {
  return call_op("Round", {}, x);
}

template <Operand V>
V reciprocal(const V& x) {
  return call_op("Reciprocal", {}, x);
}

template <Operand V>
V sqrt(const V& x) {
  return call_op("Sqrt", {}, x);
}

template <Operand V>
V exp(const V& x) {
  return call_op("Exp", {}, x);
}

template <Operand V>
V log(const V& x) {
  return call_op("Log", {}, x);
}

template <Operand V>
V sin(const V& x) {
  return call_op("Sin", {}, x);
}

template <Operand V>
V cos(const V& x) {
  return call_op("Cos", {}, x);
}

template <Operand V>
V erf(const V& x) {
  return call_op("Erf", {}, x);
}

/// Gives bool.
template <Operand V>
V is_nan(const V& x) {
  return call_op("IsNaN", {}, x);
}

/// Gives bool: whether an element is 0.
template <Operand V>
V logical_not(const V& x) {
  return call_op("Not", {}, x);
}

template <Operand V>
V relu(const V& x) {
  return call_op("Relu", {}, x);
}

template <Operand V>
V sigmoid(const V& x) {
  return call_op("Sigmoid", {}, x);
}

template <Operand V>
V tanh(const V& x) {
  return call_op("Tanh", {}, x);
}

/// log(1 + exp(x)).
template <Operand V>
V softplus(const V& x) {
  return call_op("Softplus", {}, x);
}

/// x * tanh(softplus(x)).
template <Operand V>
V mish(const V& x) {
  return call_op("Mish", {}, x);
}

/// `x * sigmoid(x)`, also known as Swish.
template <Operand V>
V silu(const V& x) {
  return call_op("Silu", {}, x);
}

/// x * clip(x / 6 + 1 / 2, 0, 1).
template <Operand V>
V hard_swish(const V& x) {
  return call_op("HardSwish", {}, x);
}

struct LeakyReluOptions {
  double alpha = 0.01;
};

/// x, times alpha if it is negative.
template <Operand V>
V leaky_relu(const V& x, const LeakyReluOptions& options = {}) {
  return call_op("LeakyRelu", options, x);
}

struct EluOptions {
  double alpha = 1;
};

/// x if it is positive, and otherwise alpha * (exp(x) - 1).
template <Operand V>
V elu(const V& x, const EluOptions& options = {}) {
  return call_op("Elu", options, x);
}

struct SeluOptions {
  double alpha = 1.6732632423543772;
  double gamma = 1.0507009873554805;
};

/// gamma * elu(x, alpha).
template <Operand V>
V selu(const V& x, const SeluOptions& options = {}) {
  return call_op("Selu", options, x);
}

struct HardSigmoidOptions {
  double alpha = 0.2;
  double beta = 0.5;
};

/// clip(alpha * x + beta, 0, 1).
template <Operand V>
V hard_sigmoid(const V& x, const HardSigmoidOptions& options = {}) {
  return call_op("HardSigmoid", options, x);
}

enum class GeluApproximation : std::uint8_t { none, tanh };
std::span<const std::string_view> enum_names(GeluApproximation);

struct GeluOptions {
  GeluApproximation approximate = GeluApproximation::none;

  bool operator==(const GeluOptions&) const = default;
};

/// x times the normal distribution's probability of a value below x.
template <Operand V>
V gelu(const V& x, const GeluOptions& options = {}) {
  return call_op("Gelu", options, x);
}

struct CastOptions {
  DType to = DType::float32;

  bool operator==(const CastOptions&) const = default;
};

/// Rounds to nearest for a floating-point type. From one to an integer type, it truncates and
/// saturates, and NaN gives 0. Between integer types it wraps. All but 0 is true.
template <Operand V>
V cast(const V& x, DType to) {
  return x.dtype() == to ? identity(x) : call_op("Cast", CastOptions{to}, x);
}

template <Operand V, Operand Like>
ResultOf<V, Like> cast_like(const V& x, const Like& like) {
  return cast(ResultOf<V, Like>(x), like.dtype());
}

}  // namespace tarn
