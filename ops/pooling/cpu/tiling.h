#pragma once

#include <array>
#include <cstdint>

#include "ops/pooling/cpu/strategy.h"
#include "ops/pooling/cpu/tile_writer.h"

namespace tarn::pooling::cpu {

/// Channels are cut only at multiples of this: a cache line of float32, and the widest vector.
inline constexpr std::int64_t channel_multiple = 16;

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

/// Cuts the target into tiles whose stages stay in cache. The number of threads has no say in any
/// cut that could change the order of a sum.
std::array<AxisCut, tile_rank> cut_into_tiles(const Strategy& strategy, int threads);

}  // namespace tarn::pooling::cpu
