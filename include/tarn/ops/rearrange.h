#pragma once

// Operators that move elements. A negative axis or position counts from the end.
//
// Each takes plain lists, or int64 or int32 vectors that may be computed from shapes.

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "tarn/ops/shape.h"

namespace tarn {

struct TransposeOptions {
  /// Axis `i` of the result is axis `axes[i]` of the input. By default their order is reversed.
  Dims axes{};

  bool operator==(const TransposeOptions&) const = default;
};

template <Operand V>
V transpose(const V& x, const Dims& axes = {}) {
  return call_op("Transpose", TransposeOptions{axes}, x);
}

/// Of "Concat" and "Gather".
struct AxisOptions {
  std::int64_t axis = 0;

  bool operator==(const AxisOptions&) const = default;
};

/// Joins tensors that differ only in their size along `axis`.
template <Operand V>
V concat(const std::vector<V>& parts, std::int64_t axis = 0) {
  return detail::apply("Concat", AxisOptions{axis}, parts)[0];
}

template <Operand V>
V concat(std::initializer_list<V> parts, std::int64_t axis = 0) {
  return concat(std::vector(parts), axis);
}

struct SplitOptions {
  std::int64_t axis = 0;
  /// How many parts there are.
  std::int64_t count = 1;

  bool operator==(const SplitOptions&) const = default;
};

/// Cuts `x` along `axis` into `count` parts, whose sizes are in the vector `sizes`.
template <Operand X, Operand S>
std::vector<ResultOf<X, S>> split(const X& x, const S& sizes, const SplitOptions& options) {
  return detail::apply("Split", options, std::vector<ResultOf<X, S>>{x, sizes},
                       static_cast<std::size_t>(options.count));
}

template <Operand V>
std::vector<V> split(const V& x, const std::vector<std::int64_t>& sizes, std::int64_t axis = 0) {
  return split(x, list_of(sizes), SplitOptions{axis, std::ssize(sizes)});
}

/// Cuts `x` into `count` equal parts. If they do not come out even, the last is smaller.
template <Operand V>
std::vector<V> chunk(const V& x, std::int64_t count, std::int64_t axis = 0) {
  return detail::apply("Split", SplitOptions{axis, count}, std::vector{x},
                       static_cast<std::size_t>(count));
}

/// NumPy's `x[start:end:step]` on each of `axes`. Starts and ends are clamped.
struct SliceRanges {
  Dims starts{};
  Dims ends{};
  /// By default the first axes.
  Dims axes{};
  /// By default 1.
  Dims steps{};
};

/// The lists are those of SliceRanges. `axes` and `steps` may be empty.
template <Operand X, Operand S, Operand E, Operand A = Tensor, Operand T = Tensor>
ResultOf<X, S, E, A, T> slice(const X& x, const S& starts, const E& ends,
                              const A& axes = list_of({}), const T& steps = list_of({})) {
  return detail::apply_to("Slice", {}, x, starts, ends, axes, steps);
}

template <Operand V>
V slice(const V& x, const SliceRanges& ranges) {
  return slice(x, list_of(ranges.starts), list_of(ranges.ends), list_of(ranges.axes),
               list_of(ranges.steps));
}

template <Operand V>
V slice(const V& x, std::int64_t axis, std::int64_t start, std::int64_t end,
        std::int64_t step = 1) {
  return slice(x, SliceRanges{{start}, {end}, {axis}, {step}});
}

enum class PadMode : std::uint8_t {
  constant,  ///< 0 0 | 1 2 3 | 0 0
  reflect,   ///< 3 2 | 1 2 3 | 2 1
  edge,      ///< 1 1 | 1 2 3 | 3 3
  wrap,      ///< 2 3 | 1 2 3 | 1 2
};
std::span<const std::string_view> enum_names(PadMode);

struct PadOptions {
  PadMode mode = PadMode::constant;

  bool operator==(const PadOptions&) const = default;
};

/// How many elements to add at each end of each of `axes`. A negative number first removes some.
struct Margins {
  Dims before{};
  Dims after{};
  /// By default all.
  Dims axes{};
  PadMode mode = PadMode::constant;
  Scalar value{};
};

/// `pads` holds all that go before and then all that go after. `value` has one element of the type
/// of `x`, and `axes` may be empty.
template <Operand X, Operand P, Operand C, Operand A = Tensor>
ResultOf<X, P, C, A> pad(const X& x, const P& pads, PadMode mode, const C& value,
                         const A& axes = list_of({})) {
  return detail::apply_to("Pad", PadOptions{mode}, x, pads, value, axes);
}

namespace detail {
/// Throws unless `before` and `after` have the same length.
Tensor pads_of(const Margins& margins);
}  // namespace detail

template <Operand V>
V pad(const V& x, const Margins& margins) {
  return pad(x, detail::pads_of(margins), margins.mode, margins.value.as(x.dtype()),
             list_of(margins.axes));
}

/// Picks positions along `axis`, whose place the axes of `indices` take, like NumPy's `take`. An
/// index out of range makes the run throw.
template <Operand X, Operand I>
ResultOf<X, I> gather(const X& x, const I& indices, std::int64_t axis = 0) {
  return call_op("Gather", AxisOptions{axis}, x, indices);
}

template <Operand V>
V gather(const V& x, const std::vector<std::int64_t>& indices, std::int64_t axis = 0) {
  if constexpr (std::same_as<V, Tensor>) {
    return gather(x, list_of(indices).to(x.device()), axis);
  } else {
    return gather(x, list_of(indices), axis);
  }
}

/// Repeats the whole of `x`, with one count for each axis.
template <Operand X, Operand R>
ResultOf<X, R> tile(const X& x, const R& repeats) {
  return detail::apply_to("Tile", {}, x, repeats);
}

template <Operand V>
V tile(const V& x, const Dims& repeats) {
  return tile(x, list_of(repeats));
}

/// Where the place within a block stands in the number of a channel.
enum class BlockOrder : std::uint8_t {
  block_first,    ///< as in TensorFlow, and ONNX's DCR
  channel_first,  ///< as in PyTorch's pixel_shuffle, and ONNX's CRD
};

/// From (N, C * block * block, H, W) to (N, C, H * block, W * block).
template <Operand V>
V depth_to_space(const V& x, std::int64_t block, BlockOrder order = BlockOrder::block_first);

/// The reverse of `depth_to_space`.
template <Operand V>
V space_to_depth(const V& x, std::int64_t block, BlockOrder order = BlockOrder::block_first);

}  // namespace tarn
