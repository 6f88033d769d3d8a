#pragma once

#include <array>
#include <cstdint>

#include "ops/pooling/cpu/strategy.h"
#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {

/// Channels are cut only at multiples of this.
inline constexpr std::int64_t channel_multiple = widest_vector;

/// One axis, cut into segments. Those that are the same work are of the same *kind*.
class AxisCut {
 public:
  AxisCut() = default;
  AxisCut(const AxisMap& map, std::int64_t length);

  std::int64_t count() const { return count_; }
  Cells target(std::int64_t index) const {
    return {index * length_, min_of((index + 1) * length_, size_)};
  }
  std::int64_t kind_count() const { return kind(count_); }
  std::int64_t kind(std::int64_t index) const;
  /// A segment of that kind.
  std::int64_t example(std::int64_t kind) const;

 private:
  std::int64_t size_ = 0;
  std::int64_t length_ = 0;
  std::int64_t count_ = 0;
  /// Runs of segments of one kind: in the padding before the input, in its interior, and after it.
  std::array<Cells, 3> alike_{};
};

using Cuts = std::array<AxisCut, tile_rank>;

/// Cuts the target into tiles whose stages stay in cache. The number of threads has no say in any
/// cut that could change the order of a sum.
Cuts cut_into_tiles(const Strategy& strategy, int threads);

/// Goes through the tiles. The depth comes first, so that the planes that two tiles share are still
/// in the cache.
class TileCursor {
 public:
  TileCursor(const Strategy& strategy, const Cuts& cuts, std::int64_t number)
      : strategy_(strategy), cuts_(cuts) {
    for (const std::size_t axis : order) {
      move_to(axis, number == 0 ? 0 : number % cuts[axis].count());
      if (number > 0) number /= cuts[axis].count();
    }
  }

  const Tile& tile() const { return tile_; }
  /// The number of its program.
  std::int64_t kind() const {
    std::int64_t kind = 0;
    for (std::size_t axis = 0; axis < tile_rank; ++axis) {
      const AxisCut& cut = cuts_[axis];
      if (cut.count() > 1) kind = kind * cut.kind_count() + cut.kind(index_[axis]);
    }
    return kind;
  }

  void advance() {
    for (const std::size_t axis : order) {
      if (cuts_[axis].count() == 1) continue;
      const bool wraps = index_[axis] + 1 == cuts_[axis].count();
      move_to(axis, wraps ? 0 : index_[axis] + 1);
      if (!wraps) return;
    }
  }

 private:
  static constexpr std::array order{inner_axis, depth_axis, width_axis, height_axis, outer_axis};

  void move_to(std::size_t axis, std::int64_t index) {
    index_[axis] = index;
    tile_[axis] = strategy_.maps[axis].segment(cuts_[axis].target(index));
  }

  const Strategy& strategy_;
  const Cuts& cuts_;
  Extent index_{};
  Tile tile_;
};

}  // namespace tarn::pooling::cpu
