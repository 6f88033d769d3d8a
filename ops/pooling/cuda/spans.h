#pragma once

// Both directions of pooling gather: a target cell combines a span of source cells on each axis.
// Forward, the targets are outputs. Backward they are inputs, so no two threads write one cell.

#include <cstdint>
#include <numeric>

#include "ops/pooling/geometry.h"

namespace tarn::pooling::gpu {

enum class Direction : std::uint8_t { forward, backward };

/// The sources `first`, `first + step` and so on, where the step is the axis's `source_step`.
template <class Index>
struct Span {
  Index first;
  Index count;
};

template <class Index>
TARN_HOST_DEVICE Index source_count(Direction direction, const BasicAxis<Index>& axis) {
  return direction == Direction::forward ? axis.in : axis.out;
}

template <class Index>
TARN_HOST_DEVICE Index target_count(Direction direction, const BasicAxis<Index>& axis) {
  return direction == Direction::forward ? axis.out : axis.in;
}

inline std::int64_t source_step(Direction direction, const Axis& axis) {
  return axis.dilation /
         (direction == Direction::forward ? 1 : std::gcd(axis.dilation, axis.stride));
}

template <Direction direction, class Index>
TARN_HOST_DEVICE Span<Index> span_of(const BasicAxis<Index>& axis, Index step, Index target) {
  if constexpr (direction == Direction::forward) {
    const Window<Index> window = axis.window(target);
    return {window.origin + window.first_tap * axis.dilation, window.taps()};
  } else {
    Range<Index> outputs = axis.outputs_over(target);
    if (axis.dilation == 1) return {outputs.begin, outputs.size()};
    while (outputs.size() > 0 && (target - axis.origin(outputs.begin)) % axis.dilation != 0) {
      ++outputs.begin;
    }
    return {outputs.begin, ceil_div(outputs.size(), step)};
  }
}

/// `max` records its choice as a number with one digit for each axis, in base `kernel`. The digit
/// belongs to the input cell, not to its place in a window, so the backward pass looks for the same
/// digit in every window over a cell. Within one window all taps have different digits.
template <class Index>
TARN_HOST_DEVICE Index digit_of(const BasicAxis<Index>& axis, Index cell) {
  return (axis.dilation == 1 ? cell : cell / axis.dilation) % axis.kernel;
}

/// A digit at its place in a choice.
template <class Choice>
struct Digit {
  /// The digit times `weight`.
  Choice value;
  Choice weight;

  /// Moves on to the next tap. `period` is the kernel size times `weight`.
  TARN_HOST_DEVICE void advance(Choice period) {
    value = value + weight == period ? 0 : value + weight;
  }
};

}  // namespace tarn::pooling::gpu
