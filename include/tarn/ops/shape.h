#pragma once

// Operators that give the same elements another shape, and those that compute with shapes. Nothing
// moves: on a Tensor, the result shares the input's memory. rearrange.h has those that copy.

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "tarn/ops/fill.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// As an end of a range of positions: the end of the axis, in the direction of the step.
inline constexpr std::int64_t to_end = std::numeric_limits<std::int64_t>::max();

/// An int64 vector on the host, as operators take lists of axes and sizes.
Tensor list_of(std::span<const std::int64_t> values);

namespace detail {

/// As `call_op`, for any number of inputs and outputs. In a graph, inputs that decide shapes are
/// first worked out as far as they can be before bind.
std::vector<Tensor> apply(std::string_view op, const Attributes& attributes,
                          const std::vector<Tensor>& inputs, std::size_t output_count = 1);
std::vector<Symbol> apply(std::string_view op, const Attributes& attributes,
                          std::vector<Symbol> inputs, std::size_t output_count = 1);

template <Operand... Operands>
ResultOf<Operands...> apply_to(std::string_view op, const Attributes& attributes,
                               const Operands&... inputs) {
  return apply(op, attributes, std::vector<ResultOf<Operands...>>{inputs...})[0];
}

}  // namespace detail

struct ReshapeOptions {
  /// One size may be -1, for what is left over. A 0 keeps the input's size on that axis.
  Dims shape{};
  /// Makes a 0 mean a size of 0.
  bool allow_zero = false;
  /// What is known before bind of a shape that is an input. It is read like `shape`, with -2 for a
  /// size that is not known. `reshape_to` fills it in.
  Dims outline{};

  bool operator==(const ReshapeOptions&) const = default;
};

struct FlattenOptions {
  std::int64_t axis = 1;

  bool operator==(const FlattenOptions&) const = default;
};

/// The axes whose sizes are wanted. Negative ones count from the end, and both are clamped.
struct ShapeOptions {
  std::int64_t start = 0;
  std::int64_t end = to_end;

  bool operator==(const ShapeOptions&) const = default;
};

/// One size may be -1, for what is left over. A 0 keeps the input's size on that axis.
template <Operand V>
V reshape(const V& x, const Dims& shape) {
  return call_op("Reshape", ReshapeOptions{.shape = shape}, x);
}

/// As `reshape`, with the sizes in an int64 vector that may be computed.
template <Operand X, Operand S>
ResultOf<X, S> reshape_to(const X& x, const S& shape, bool allow_zero = false) {
  return detail::apply_to("Reshape", ReshapeOptions{.allow_zero = allow_zero}, x, shape);
}

/// `x` in the shape and layout of `like`, whose elements are not read.
template <Operand X, Operand L>
ResultOf<X, L> reshape_like(const X& x, const L& like) {
  return call_op("ReshapeLike", {}, x, like);
}

/// A matrix with the axes before `axis` as its rows, and the rest as its columns.
template <Operand V>
V flatten(const V& x, std::int64_t axis = 1) {
  return call_op("Flatten", FlattenOptions{axis}, x);
}

/// Removes the axes, which must have size 1. If the list is empty, it removes all of size 1.
template <Operand X, Operand A>
ResultOf<X, A> squeeze(const X& x, const A& axes) {
  return detail::apply_to("Squeeze", {}, x, axes);
}

template <Operand V>
V squeeze(const V& x, const Dims& axes = {}) {
  return squeeze(x, list_of(axes));
}

/// Adds axes of size 1, at these positions of the result.
template <Operand X, Operand A>
ResultOf<X, A> unsqueeze(const X& x, const A& axes) {
  return detail::apply_to("Unsqueeze", {}, x, axes);
}

template <Operand V>
V unsqueeze(const V& x, const Dims& axes) {
  return unsqueeze(x, list_of(axes));
}

/// The same value, which in a graph can then have a second name.
template <Operand V>
V identity(const V& x) {
  return call_op("Identity", {}, x);
}

/// The sizes of `x` as an int64 vector. Its elements are not read.
template <Operand V>
V shape_of(const V& x, const ShapeOptions& options = {}) {
  return call_op("Shape", options, x);
}

/// How many elements `x` has, as an int64 scalar.
template <Operand V>
V element_count(const V& x) {
  return call_op("Size", {}, x);
}

/// A tensor with the sizes in the int64 vector `shape`, with every element set to `value`.
template <Operand V>
V full(const V& shape, Scalar value, DType dtype = DType::float32) {
  return detail::apply_to("Expand", {}, value.as(dtype), shape);
}

inline Tensor full(const Dims& shape, Scalar value, DType dtype = DType::float32,
                   Device device = {}) {
  return call_op("Expand", {}, value.as(dtype, device), list_of(shape));
}

/// `start`, `start + step` and so on, up to but not including `limit`. All are scalars of one type.
template <Operand A, Operand B, Operand C>
ResultOf<A, B, C> range(const A& start, const B& limit, const C& step) {
  return detail::apply_to("Range", {}, start, limit, step);
}

inline Tensor range(Scalar start, Scalar limit, Scalar step = 1, DType dtype = DType::int64) {
  return range(start.as(dtype), limit.as(dtype), step.as(dtype));
}

}  // namespace tarn
