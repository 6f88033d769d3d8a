#pragma once

// How the strip kernel shares out a problem with small windows.
//
// A thread takes a strip of several targets, each a pack of channels. The lanes of a pack are
// neighbours along `inner` where that is a multiple of the lane count, and otherwise along `outer`.

#include <cstddef>
#include <optional>

#include "core/cuda/divider.h"
#include "ops/pooling/cuda/spans.h"

namespace tarn::pooling::gpu {

inline constexpr int strip_lanes = 4;
inline constexpr int strip_block_size = 128;

/// The windows along a strip. With a kernel of 1 the strip runs along `outer`, which suits any
/// window. The others run along the height, where neighbouring targets share rows of sources.
struct StripShape {
  Direction direction;
  int kernel;
  int stride;
  int targets;

  constexpr bool is_upright() const { return kernel > 1; }
  /// Backward, how many rows of sources begin above the strip's first target.
  constexpr int rows_above() const { return (kernel - 1) / stride; }

  constexpr int rows() const {
    return direction == Direction::forward ? (targets - 1) * stride + kernel
                                           : targets / stride + rows_above();
  }

  constexpr bool joins(int target, int row) const {
    const int tap = direction == Direction::forward ? row - target * stride
                                                    : target - (row - rows_above()) * stride;
    return tap >= 0 && tap < kernel;
  }
};

/// Each is compiled for every rule of its direction. The first that fits is used.
inline constexpr StripShape strip_shapes[] = {
    {Direction::forward, 3, 1, 4},  {Direction::forward, 3, 2, 2},  {Direction::forward, 1, 1, 2},
    {Direction::backward, 3, 1, 7}, {Direction::backward, 3, 2, 4}, {Direction::backward, 2, 2, 8},
    {Direction::backward, 1, 1, 4},
};

/// One spatial axis, which has neither dilation nor uneven windows.
struct StripAxis {
  int sources;
  int targets;
  int pad;
  tarn::gpu::Divider<int> kernel;
  tarn::gpu::Divider<int> stride;
  unsigned source_stride;
  unsigned target_stride;
  unsigned digit_weight;
  /// The taps from here up to `counted_end` count toward the divisor.
  int counted_begin;
  int counted_end;
};

struct StripPlan {
  std::size_t shape_index;
  bool is_packed;
  int threads;
  /// The threads as [group, depth, height, width, column]. The first size is left open.
  tarn::gpu::Divider<int> extents[tile_rank];
  StripAxis axes[3];
  /// Elements from one `outer` to the next.
  unsigned source_plane;
  unsigned target_plane;
  /// The last group of threads starts at this `outer`, so that it ends with the tensor and needs
  /// no branches. It may repeat results of the group before it, which is why strips cannot add.
  int last_outer;
};

/// Empty unless the windows are small and regular, and offsets fit in 32 bits.
std::optional<StripPlan> plan_strips(const Geometry& geometry, Direction direction,
                                     bool is_aligned);

}  // namespace tarn::pooling::gpu
