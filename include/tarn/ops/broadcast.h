#pragma once

// Operators whose operands broadcast by NumPy's rules. Each operand is a Tensor, a Symbol or a
// number, and the result is a Symbol if any operand is. All have one element type.

#include <cmath>
#include <cstdlib>
#include <string_view>

#include "tarn/ops/fill.h"
#include "tarn/ops/registry.h"

namespace tarn {

template <class T>
concept OperandOrNumber = Operand<T> || Number<T>;

/// Two operands, or an operand and a number.
template <class B, class A>
concept BroadcastsWith = OperandOrNumber<A> && OperandOrNumber<B> && (Operand<A> || Operand<B>);

namespace detail {

/// An operand as it is, and a number as a tensor of `dtype` that can stand beside `peer`.
template <class Result, class T, Operand Peer>
auto as_operand(const T& argument, DType dtype, const Peer& peer) {
  if constexpr (Operand<T>) {
    return argument;
  } else if constexpr (std::same_as<Result, Tensor>) {
    return Scalar(argument).as(dtype, peer.device());
  } else {
    return Scalar(argument).as(dtype);
  }
}

template <class First, class... Rest>
const auto& first_operand(const First& first, [[maybe_unused]] const Rest&... rest) {
  if constexpr (Operand<First>) {
    return first;
  } else {
    return first_operand(rest...);
  }
}

template <class... Arguments>
ResultOf<Arguments...> call_with_scalars(std::string_view op, const Arguments&... arguments) {
  const auto& peer = first_operand(arguments...);
  return call_op(op, {}, as_operand<ResultOf<Arguments...>>(arguments, peer.dtype(), peer)...);
}

/// The base's type, unless that would round the exponent more than float32 does.
DType exponent_type(const Scalar& exponent, DType base);

}  // namespace detail

// So that Tarn's functions of the same names do not hide these.
using std::div;
using std::fmod;
using std::hypot;

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> add(const A& a, const B& b) {
  return detail::call_with_scalars("Add", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> sub(const A& a, const B& b) {
  return detail::call_with_scalars("Sub", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> mul(const A& a, const B& b) {
  return detail::call_with_scalars("Mul", a, b);
}

/// Integers truncate, and give 0 for a divisor of 0.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> div(const A& a, const B& b) {
  return detail::call_with_scalars("Div", a, b);
}

/// The remainder with the sign of `b`, as in Python.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> mod(const A& a, const B& b) {
  return detail::call_with_scalars("Mod", a, b);
}

/// The remainder with the sign of `a`, as in C.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> fmod(const A& a, const B& b) {
  return detail::call_with_scalars("FMod", a, b);
}

/// The exponent may have any element type. The result has that of the base.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> power(const A& base, const B& exponent) {
  using Result = ResultOf<A, B>;
  const auto& peer = detail::first_operand(base, exponent);
  DType dtype = peer.dtype();
  if constexpr (Number<B>) dtype = detail::exponent_type(exponent, dtype);
  if (Number<A> && !std::is_integral_v<A> && !is_floating(dtype)) dtype = DType::float32;
  return call_op("Pow", {}, detail::as_operand<Result>(base, dtype, peer),
                 detail::as_operand<Result>(exponent, dtype, peer));
}

/// NaN if either is.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> maximum(const A& a, const B& b) {
  return detail::call_with_scalars("Maximum", a, b);
}

/// NaN if either is.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> minimum(const A& a, const B& b) {
  return detail::call_with_scalars("Minimum", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> hypot(const A& a, const B& b) {
  return detail::call_with_scalars("Hypot", a, b);
}

/// `a` where it is positive, and otherwise `a * b`.
template <class A, BroadcastsWith<A> B>
ResultOf<A, B> prelu(const A& a, const B& b) {
  return detail::call_with_scalars("PRelu", a, b);
}

// Comparisons and logical operators give bool. The latter take all but 0 as true.

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> equal(const A& a, const B& b) {
  return detail::call_with_scalars("Equal", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> not_equal(const A& a, const B& b) {
  return detail::call_with_scalars("NotEqual", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> greater(const A& a, const B& b) {
  return detail::call_with_scalars("Greater", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> greater_equal(const A& a, const B& b) {
  return detail::call_with_scalars("GreaterOrEqual", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> less(const A& a, const B& b) {
  return detail::call_with_scalars("Less", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> less_equal(const A& a, const B& b) {
  return detail::call_with_scalars("LessOrEqual", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> logical_and(const A& a, const B& b) {
  return detail::call_with_scalars("And", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> logical_or(const A& a, const B& b) {
  return detail::call_with_scalars("Or", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> logical_xor(const A& a, const B& b) {
  return detail::call_with_scalars("Xor", a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> operator+(const A& a, const B& b) {
  return add(a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> operator-(const A& a, const B& b) {
  return sub(a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> operator*(const A& a, const B& b) {
  return mul(a, b);
}

template <class A, BroadcastsWith<A> B>
ResultOf<A, B> operator/(const A& a, const B& b) {
  return div(a, b);
}

/// `a` where the bool `condition` holds, and otherwise `b`. Two numbers give bool or int64 if
/// both are that kind, and otherwise float32.
template <Operand C, OperandOrNumber A, OperandOrNumber B>
ResultOf<C, A, B> where(const C& condition, const A& a, const B& b) {
  using Result = ResultOf<C, A, B>;
  DType dtype = std::is_integral_v<A> && std::is_integral_v<B> ? DType::int64 : DType::float32;
  if (std::same_as<A, bool> && std::same_as<B, bool>) dtype = DType::boolean;
  if constexpr (Operand<A> || Operand<B>) dtype = detail::first_operand(a, b).dtype();
  return call_op("Where", {}, condition, detail::as_operand<Result>(a, dtype, condition),
                 detail::as_operand<Result>(b, dtype, condition));
}

/// `minimum(maximum(x, least), most)`, in one pass.
template <Operand V, OperandOrNumber A, OperandOrNumber B>
ResultOf<V, A, B> clip(const V& x, const A& least, const B& most) {
  return detail::call_with_scalars("Clip", x, least, most);
}

struct BroadcastToOptions {
  Dims shape{};
};

/// Repeats `x` to fill exactly this shape.
template <Operand V>
V broadcast_to(const V& x, const Dims& shape) {
  return call_op("BroadcastTo", BroadcastToOptions{shape}, x);
}

/// Repeats `x` to fill the shape of `like`, whose elements are not read.
template <Operand V, Operand Like>
ResultOf<V, Like> broadcast_like(const V& x, const Like& like) {
  return call_op("BroadcastLike", {}, x, like);
}

struct BroadcastAxisOptions {
  Dims axes{};
  Dims sizes{};
};

/// Stretches axes of size 1 to the given sizes. A negative axis counts from the end.
template <Operand V>
V broadcast_axis(const V& x, const Dims& axes, const Dims& sizes) {
  return call_op("BroadcastAxis", BroadcastAxisOptions{axes, sizes}, x);
}

/// ONNX's Expand: `x` and the int64 list `shape` broadcast with each other.
template <Operand V, Operand S>
ResultOf<V, S> expand(const V& x, const S& shape) {
  return call_op("Expand", {}, x, shape);
}

}  // namespace tarn
