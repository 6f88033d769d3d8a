#pragma once

// Operators that give the same elements another shape. Nothing moves: on a Tensor, the result
// shares the input's memory.

#include <cstdint>

#include "tarn/ops/registry.h"

namespace tarn {

struct ReshapeOptions {
  /// One size may be -1, for what is left over. A 0 keeps the input's size on that axis.
  Dims shape{};
  /// Makes a 0 mean a size of 0.
  bool allow_zero = false;

  bool operator==(const ReshapeOptions&) const = default;
};

struct FlattenOptions {
  std::int64_t axis = 1;
};

/// One size may be -1, for what is left over. A 0 keeps the input's size on that axis.
template <Operand V>
V reshape(const V& x, const Dims& shape) {
  return call_op("Reshape", ReshapeOptions{.shape = shape}, x);
}

/// As `reshape`, with the sizes in an int64 vector that may be computed.
template <Operand X, Operand S>
ResultOf<X, S> reshape_to(const X& x, const S& shape, bool allow_zero = false) {
  return call_op("Reshape", ReshapeOptions{.allow_zero = allow_zero}, x, shape);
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

/// The same value, which in a graph can then have a second name.
template <Operand V>
V identity(const V& x) {
  return call_op("Identity", {}, x);
}

}  // namespace tarn
