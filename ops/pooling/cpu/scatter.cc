// The gradient of max for wide or uneven windows: each output adds to the one cell that it chose.

#include <algorithm>
#include <vector>

#include "ops/pooling/cpu/interludes.h"
#include "ops/pooling/cpu/tap_offsets.h"

namespace tarn::pooling::cpu {
namespace {

/// A workspace is bytes, so it may be at any address.
template <class Rank>
struct [[gnu::packed]] Stored {
  Rank rank;
};

/// A tile has whole planes, or a band of them: one run of cells in each. Its outputs are taken a
/// *line* at a time: a contiguous run, for which a table gives each window's origin.
template <class Lane, class Rank>
class Scatter {
 public:
  Scatter(const Strategy& strategy, const Program& program, const Tile& tile)
      : in_(program.interlude_input),
        out_(program.interlude_output.values),
        offsets_(strategy.task.geometry,
                 {out_.pitch(depth_axis), out_.pitch(height_axis), out_.pitch(width_axis)}),
        band_size_(static_cast<std::uint64_t>(
            tile[depth_axis].target.size() * tile[height_axis].target.size() *
            tile[width_axis].target.size() * out_.pitch(width_axis))),
        // Overlapping neighbours often chose the same cell, and each would wait for the last one's
        // sum.
        has_chains_(in_.extent[inner_axis] < 8 && strategy.maps[width_axis].overlap() > 1) {
    choose_lines(strategy, tile);
  }

  void operator()(const PausedTile& paused) const {
    Extent lines = in_.extent;
    lines[outer_axis] = 1;
    lines[axis_] = ceil_div(lines[axis_], steps_);
    std::fill(lines.begin() + static_cast<std::ptrdiff_t>(axis_) + 1, lines.end(), 1);
    for_each_index(lines, [&](Extent index) {
      index[axis_] *= steps_;
      scatter_in_every_plane(paused, index);
    });
  }

 private:
  std::int64_t origin(const Tile& tile, const Extent& index) const {
    std::int64_t sum = index[inner_axis];
    for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
      sum += offsets_.origin(axis - depth_axis, tile[axis].source.begin + index[axis]) -
             tile[axis].target.begin * out_.pitch(axis);
    }
    return sum;
  }

  void choose_lines(const Strategy& strategy, const Tile& tile) {
    constexpr std::int64_t longest_line = 1024;
    const auto continues = [&](std::size_t axis, std::int64_t length) {
      return in_.values.pitch(axis) == length && in_.ranks.pitch(axis) == length;
    };
    while (axis_ > depth_axis && step_length_ * in_.extent[axis_] <= longest_line &&
           continues(axis_ - 1, step_length_ * in_.extent[axis_])) {
      step_length_ *= in_.extent[axis_--];
    }
    steps_ = std::clamp<std::int64_t>(longest_line / step_length_, 1, in_.extent[axis_]);
    // Adaptive origins do not repeat from one part of an axis to the next.
    if (strategy.maps[axis_].axis().adaptive && steps_ < in_.extent[axis_]) steps_ = 1;

    Extent line = in_.extent;
    std::fill_n(line.begin(), axis_, 1);
    line[axis_] = steps_;

    for_each_index(line, [&](const Extent& index) {
      origins_.push_back(origin(tile, index) - origin(tile, {}));
    });
  }

  void scatter_in_every_plane(const PausedTile& paused, const Extent& line) const {
    constexpr int planes_at_once = 4;
    constexpr std::int64_t short_line = 8;
    const Lane* const gradients = &element_at<Lane>(in_.values, paused.bases, line);
    const auto* const ranks = &element_at<Stored<Rank>>(in_.ranks, paused.bases, line);
    Lane* const sums = out_.data<Lane>(paused.bases);
    const std::int64_t start = origin(paused.tile, line);
    const std::int64_t length = std::min(steps_, in_.extent[axis_] - line[axis_]) * step_length_;
    const std::int64_t planes = in_.extent[outer_axis];
    const std::int64_t grouped =
        has_chains_ || length < short_line ? planes - planes % planes_at_once : 0;
    for (std::int64_t plane = 0; plane < planes; plane += plane < grouped ? planes_at_once : 1) {
      const auto scatter =
          plane < grouped ? &Scatter::scatter_line<planes_at_once> : &Scatter::scatter_line<1>;
      (this->*scatter)(gradients + plane * gradient_plane_, ranks + plane * rank_plane_,
                       sums + plane * sum_plane_, start, length);
    }
  }

  /// The speed of its short loop varies by a third with its address, so that is fixed.
  template <int Planes>
  [[gnu::noinline, gnu::aligned(64)]] void scatter_line(const Lane* gradients,
                                                        const Stored<Rank>* ranks, Lane* sums,
                                                        std::int64_t start,
                                                        std::int64_t length) const {
    const std::int64_t gradient_plane = gradient_plane_;
    const std::int64_t rank_plane = rank_plane_;
    const std::int64_t sum_plane = sum_plane_;
    const std::uint64_t band_size = band_size_;
    for (std::int64_t i = 0; i < length; ++i) {
      const std::int64_t window = start + origins_.data()[i];
#pragma GCC unroll 4
      for (int plane = 0; plane < Planes; ++plane) {
        const std::int64_t cell = window + offsets_(ranks[plane * rank_plane + i].rank);
        // Leaves out other bands and empty windows, and makes a workspace of nonsense harmless.
        if (static_cast<std::uint64_t>(cell) < band_size) [[likely]] {
          sums[plane * sum_plane + cell] += gradients[plane * gradient_plane + i];
        }
      }
    }
  }

  Block in_;
  View out_;
  /// From plane to plane, in elements.
  std::int64_t gradient_plane_ = in_.values.pitch(outer_axis);
  std::int64_t rank_plane_ = in_.ranks.pitch(outer_axis);
  std::int64_t sum_plane_ = out_.pitch(outer_axis);
  TapOffsets offsets_;
  std::uint64_t band_size_;
  bool has_chains_;
  /// A line is `steps_` steps along `axis_`, of `step_length_` outputs each.
  std::size_t axis_ = inner_axis;
  std::int64_t steps_ = 1;
  std::int64_t step_length_ = 1;
  std::vector<std::int64_t> origins_;
};

template <class Lane>
Interlude scatterer_in(const Strategy& strategy, const Program& program, const Tile& tile) {
  switch (strategy.task.geometry.choice_bytes()) {
    case 1: return Scatter<Lane, std::uint8_t>(strategy, program, tile);
    case 2: return Scatter<Lane, std::uint16_t>(strategy, program, tile);
    case 4: return Scatter<Lane, std::int32_t>(strategy, program, tile);
    default: return Scatter<Lane, std::int64_t>(strategy, program, tile);
  }
}

}  // namespace

Interlude gradient_scatterer(const Strategy& strategy, const Program& program, const Tile& tile) {
  if (std::ranges::count(program.interlude_input.extent, 0) > 0) return {};
  return strategy.lane == DType::float64 ? scatterer_in<double>(strategy, program, tile)
                                         : scatterer_in<float>(strategy, program, tile);
}

}  // namespace tarn::pooling::cpu
