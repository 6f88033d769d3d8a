#pragma once

// The span of source cells that a target cell combines along one axis.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ops/pooling/direction.h"

namespace tarn::pooling::gpu {

/// Kernels see a tensor as [group, depth, height, width, column] of packs.
inline constexpr int tile_rank = 5;
inline constexpr int group_axis = 0;
inline constexpr int first_spatial = 1;
inline constexpr int column_axis = 4;

/// Whether every offset and coordinate fits in an int, with room for the sums of a few.
inline bool fits_32_bits(const Geometry& geometry) {
  constexpr std::int64_t longest_axis = std::int64_t{1} << 28;
  const auto is_short = [](const Axis& axis) {
    const std::int64_t longest = std::max({axis.in, axis.out, axis.extent(), axis.stride,
                                           axis.pad_begin, axis.pad_end, -axis.pad_end});
    return axis.in > 0 && longest < longest_axis &&
           axis.out * (axis.adaptive ? axis.in : axis.stride) < longest_axis;
  };
  return std::all_of(geometry.axes, geometry.axes + 3, is_short) &&
         std::max({geometry.input_size(), geometry.output_size(), geometry.window_taps()}) <=
             std::numeric_limits<int>::max();
}

/// The sources `first`, `first + step` and so on, where the step is the axis's `source_step`.
template <class Index>
struct Span {
  Index first;
  Index count;
};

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
