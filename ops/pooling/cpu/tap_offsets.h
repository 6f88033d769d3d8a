#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "ops/pooling/geometry.h"

namespace tarn::pooling::cpu {

/// From the rank that an output of `max` chose to its input cell, in any numbering of the cells.
class TapOffsets {
 public:
  /// Stays out of every tensor, whatever origin is added to it.
  static constexpr std::int64_t nowhere = std::int64_t{1} << 62;

  /// `steps` is what a cell further along each spatial axis adds to the number.
  TapOffsets(const Geometry& geometry, const std::array<std::int64_t, 3>& steps)
      : axes_{geometry.axes[0], geometry.axes[1], geometry.axes[2]},
        steps_(steps),
        taps_(geometry.window_taps()) {
    if (geometry.choice_bytes() > 2) return;
    table_.resize(static_cast<std::size_t>(std::max<std::int64_t>(taps_, 0xFF) + 1), nowhere);
    for (std::int64_t rank = 1; rank <= taps_; ++rank) table_.data()[rank] = compute(rank);
  }

  /// How far the tap lies from its window's origin.
  template <class Rank>
  std::int64_t operator()(Rank rank) const {
    const bool is_listed = sizeof(Rank) == 1 || static_cast<std::size_t>(rank) < table_.size();
    return is_listed ? table_.data()[rank] : compute(rank);
  }

  std::int64_t origin(std::size_t spatial_axis, std::int64_t output) const {
    return axes_[spatial_axis].origin(output) * steps_[spatial_axis];
  }

 private:
  std::int64_t compute(std::int64_t rank) const {
    if (rank < 1 || rank > taps_) return nowhere;
    std::int64_t tap = taps_ - rank;
    std::int64_t offset = 0;
    for (std::size_t i = 3; i-- > 0; tap /= axes_[i].kernel) {
      offset += tap % axes_[i].kernel * axes_[i].dilation * steps_[i];
    }
    return offset;
  }

  std::array<Axis, 3> axes_;
  std::array<std::int64_t, 3> steps_;
  std::int64_t taps_;
  std::vector<std::int64_t> table_;
};

}  // namespace tarn::pooling::cpu
