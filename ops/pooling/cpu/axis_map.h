#pragma once

// Which source cells each target cell of one axis reads, in either direction.

#include <cstdint>
#include <vector>

#include "ops/pooling/direction.h"

namespace tarn::pooling::cpu {

using Cells = Range<std::int64_t>;

/// The widest stride that vectors can be split into phases by.
inline constexpr std::int64_t most_phases = 4;

/// The source cells of one target cell: `count` of them from `first`, a `source_step` apart.
struct Reach {
  std::int64_t first = 0;
  std::int64_t count = 0;
  /// Which tap of a window links the target cell with `first`. The next is a `tap_step` on.
  std::int64_t first_tap = 0;
};

/// Target cells whose reaches differ only by an even advance.
struct Run {
  std::int64_t first_target = 0;
  std::int64_t target_step = 1;
  std::int64_t length = 0;
  /// That of the first target cell.
  Reach reach;
  std::int64_t advance = 0;
};

/// The part of one axis that a tile writes, and the part that it reads.
struct Segment {
  Cells target;
  Cells source;
};

class AxisMap {
 public:
  AxisMap() = default;
  /// `by_tap` is for passes in which it matters which tap links two cells, as it does for ranks.
  AxisMap(const Axis& axis, Direction direction, bool by_tap = false);

  const Axis& axis() const { return axis_; }
  std::int64_t source_size() const { return source_count(direction_, axis_); }
  std::int64_t target_size() const { return target_count(direction_, axis_); }
  std::int64_t source_step() const { return source_step_; }
  std::int64_t tap_step() const { return tap_step_; }
  /// Away from the edges, reaches repeat after this many target cells.
  std::int64_t period() const { return is_forward() || is_spread() ? 1 : axis_.stride; }
  /// Target cells this far apart read from the same grid of `source_step`.
  std::int64_t grid_period() const { return is_forward() ? source_step_ : axis_.dilation; }

  /// About how many windows lie over an input cell.
  std::int64_t overlap() const;
  /// The most source cells that a target cell reads.
  std::int64_t most_taps() const { return is_forward() ? axis_.kernel : overlap(); }

  /// The target cells outside these read nothing, for they lie in padding or are cropped.
  Cells targets_with_sources() const;
  Segment segment(const Cells& target) const;
  /// Whether no edge affects the segment, so that others of its length and phase are the same work.
  bool is_interior(const Cells& target) const;

  /// Of the segment's `index`-th target cell, counting from the start of its source.
  Reach reach(const Segment& segment, std::int64_t index) const;
  /// Together they cover the segment.
  std::vector<Run> runs(const Segment& segment) const;

 private:
  bool is_forward() const { return direction_ == Direction::forward; }

  /// A window's extent, in whole strides where that lets a row split into phases of one length.
  std::int64_t span() const;
  /// Whether every target cell takes the one source cell, alike.
  bool is_spread() const { return !is_forward() && !by_tap_ && axis_.is_global(); }

  Axis axis_;
  Direction direction_ = Direction::forward;
  bool by_tap_ = false;
  std::int64_t source_step_ = 1;
  std::int64_t tap_step_ = 1;
};

}  // namespace tarn::pooling::cpu
