#pragma once

// Both directions of pooling gather: each *target* cell combines some *source* cells along every
// axis. Forward, the targets are outputs. Backward they are inputs, so no two threads write one
// cell.

#include <cstdint>
#include <numeric>

#include "ops/pooling/geometry.h"

namespace tarn::pooling {

enum class Direction : std::uint8_t { forward, backward };

template <class Index>
TARN_HOST_DEVICE Index source_count(Direction direction, const BasicAxis<Index>& axis) {
  return direction == Direction::forward ? axis.in : axis.out;
}

template <class Index>
TARN_HOST_DEVICE Index target_count(Direction direction, const BasicAxis<Index>& axis) {
  return direction == Direction::forward ? axis.out : axis.in;
}

/// The windows that have a tap on one input cell are this many outputs apart.
inline std::int64_t windows_apart(const Axis& axis) {
  return axis.dilation / std::gcd(axis.stride, axis.dilation);
}

/// From each of those windows to the next, the cell's tap goes back by this many.
inline std::int64_t taps_apart(const Axis& axis) {
  return axis.stride / std::gcd(axis.stride, axis.dilation);
}

/// From one of a target's sources to the next.
inline std::int64_t source_step(Direction direction, const Axis& axis) {
  return direction == Direction::forward ? axis.dilation : windows_apart(axis);
}

}  // namespace tarn::pooling
