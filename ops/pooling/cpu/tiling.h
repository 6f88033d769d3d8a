#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ops/pooling/cpu/strategy.h"
#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {

/// One axis, cut into segments. Those that are the same work are of the same *kind*.
class AxisCut {
 public:
  AxisCut() = default;
  AxisCut(const AxisMap& map, std::int64_t length);

  std::int64_t count() const { return count_; }
  Cells target(std::int64_t index) const {
    return {index * length_, min_of((index + 1) * length_, size_)};
  }
  std::int64_t kind_count() const { return count_ - merged(); }
  std::int64_t kind(std::int64_t index) const {
    return index < alike_.begin ? index : max_of(index - merged(), alike_.begin);
  }
  /// A segment of that kind.
  std::int64_t example(std::int64_t kind) const {
    return kind <= alike_.begin ? kind : kind + merged();
  }

 private:
  std::int64_t merged() const { return max_of<std::int64_t>(alike_.size() - 1, 0); }

  std::int64_t size_ = 0;
  std::int64_t length_ = 0;
  std::int64_t count_ = 0;
  Cells alike_{};
};

/// Cuts the target into tiles whose stages stay in cache. The number of threads has no say in any
/// cut that could change the order of a sum.
std::array<AxisCut, tile_rank> cut_into_tiles(const Strategy& strategy, int threads);

}  // namespace tarn::pooling::cpu
