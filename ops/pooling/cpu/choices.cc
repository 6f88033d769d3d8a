// From the tap that each output of `max` chose to the input cell there.

#include <algorithm>
#include <utility>
#include <vector>

#include "ops/pooling/cpu/interludes.h"

namespace tarn::pooling::cpu {
namespace {

using Steps = std::array<std::int64_t, 3>;

/// How far the tap of each rank lies from its window's origin, given the step of each spatial axis.
class TapOffsets {
 public:
  /// Stays out of every tensor, whatever origin is added to it.
  static constexpr std::int64_t nowhere = std::int64_t{1} << 62;

  TapOffsets(const Geometry& geometry, const Steps& steps)
      : axes_{geometry.axes[0], geometry.axes[1], geometry.axes[2]},
        steps_(steps),
        taps_(geometry.window_taps()) {
    if (geometry.choice_bytes() > 2) return;
    table_.resize(static_cast<std::size_t>(std::max<std::int64_t>(taps_, 0xFF) + 1), nowhere);
    for (std::int64_t rank = 1; rank <= taps_; ++rank) table_.data()[rank] = compute(rank);
  }

  template <class Rank>
  std::int64_t operator()(Rank rank) const {
    if constexpr (sizeof(Rank) == 1) return table_.data()[rank];
    return std::cmp_less(rank, table_.size()) && rank >= 0 ? table_.data()[rank] : compute(rank);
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
  Steps steps_;
  std::int64_t taps_;
  std::vector<std::int64_t> table_;
};

template <class Lane>
void write_indices(const PausedTile& paused, const TapOffsets& offsets) {
  const Geometry& geometry = paused.strategy.task.geometry;
  const Block& block = paused.program.interlude_output;
  const auto first = [&](std::size_t axis) { return paused.tile[axis].target.begin; };
  Extent rows = block.extent;
  rows[width_axis] = 1;
  for_each_index(rows, [&](const Extent& index) {
    const std::int64_t outer = first(outer_axis) + index[outer_axis];
    const std::int64_t inner = first(inner_axis) + index[inner_axis];
    const std::int64_t d = first(depth_axis) + index[depth_axis];
    const std::int64_t h = first(height_axis) + index[height_axis];
    const std::int64_t plane = geometry.channel_map.plane(outer * geometry.inner + inner);
    const std::int64_t start =
        plane * geometry.input_cells() + offsets.origin(0, d) + offsets.origin(1, h);
    const std::int64_t row =
        ((outer * geometry.axes[0].out + d) * geometry.axes[1].out + h) * geometry.axes[2].out;
    const Lane* const ranks = &element_at<Lane>(block.ranks, paused.bases, index);
    const std::int64_t pitch = block.ranks.pitch(width_axis);
    for (std::int64_t i = 0; i < block.extent[width_axis]; ++i) {
      const std::int64_t w = first(width_axis) + i;
      const Lane rank = ranks[i * pitch];
      paused.tensors.indices[(row + w) * geometry.inner + inner] =
          plane < 0  ? 0
          : rank < 1 ? -1
                     : start + offsets.origin(2, w) + offsets(static_cast<std::int64_t>(rank));
    }
  });
}

/// Outputs whose gradients are scattered together, with the steps from each to the next.
template <class Lane, class Rank>
struct Line {
  /// All addresses come before any sum: a load must wait for the address of each store before it.
  template <int Count>
  void scatter_from(std::int64_t first, const TapOffsets& offsets) const {
    Lane* targets[Count];
#pragma GCC unroll 8
    for (int j = 0; j < Count; ++j) {
      const std::int64_t i = first + j;
      const std::int64_t cell = origin + i * origin_step + offsets(ranks[i * rank_step]);
      // Leaves out empty windows, and keeps a workspace that holds nonsense from doing harm.
      targets[j] = static_cast<std::uint64_t>(cell) < cell_count
                       ? sums + cell * cell_pitch + i * sum_step
                       : &discarded;
    }
#pragma GCC unroll 8
    for (int j = 0; j < Count; ++j) *targets[j] += gradients[(first + j) * gradient_step];
  }

  void scatter(std::int64_t count, const TapOffsets& offsets) const {
    std::int64_t i = 0;
    for (; i + 8 <= count; i += 8) scatter_from<8>(i, offsets);
    for (; i + 2 <= count; i += 2) scatter_from<2>(i, offsets);
    if (i < count) scatter_from<1>(i, offsets);
  }

  const Lane* gradients;
  const Rank* ranks;
  Lane* sums;
  std::int64_t origin;
  std::int64_t gradient_step;
  std::int64_t rank_step;
  std::int64_t sum_step;
  std::int64_t origin_step;
  std::int64_t cell_pitch;
  std::uint64_t cell_count;
  Lane& discarded;
};

/// Where windows overlap, neighbours often chose the same cell, and each would wait for the last
/// one's sum. Lines across channels or planes have no such chains.
std::size_t line_axis(const Strategy& strategy, const Extent& extent) {
  const AxisMap& width = strategy.maps[width_axis];
  const std::size_t across = extent[inner_axis] > 1 ? inner_axis : outer_axis;
  if (width.axis().adaptive || extent[across] >= extent[width_axis]) return across;
  const bool has_chains = width.overlap() > 2;
  return extent[across] >= (has_chains             ? 4
                            : across == inner_axis ? 8
                                                   : 1 << 30)
             ? across
             : width_axis;
}

/// A tile has whole planes, dense along the spatial axes, in the tensor and in the scratch alike.
template <class Lane, class Rank>
void scatter(const PausedTile& paused, const TapOffsets& offsets) {
  const Block& in = paused.program.interlude_input;
  const View& out = paused.program.interlude_output.values;
  const Geometry& geometry = paused.strategy.task.geometry;
  const auto origin = [&](std::size_t axis, std::int64_t index) {
    return offsets.origin(axis - depth_axis, paused.tile[axis].source.begin + index);
  };
  const std::size_t along = line_axis(paused.strategy, in.extent);
  Lane discarded = 0;
  Line<Lane, Rank> line{nullptr,
                        nullptr,
                        nullptr,
                        0,
                        in.values.pitch(along),
                        in.ranks.pitch(along),
                        along == width_axis ? 0 : out.pitch(along),
                        along == width_axis ? geometry.axes[2].stride : 0,
                        out.pitch(width_axis),
                        static_cast<std::uint64_t>(geometry.input_cells()),
                        discarded};
  const std::int64_t gradient_pitch = in.values.pitch(width_axis);
  const std::int64_t rank_pitch = in.ranks.pitch(width_axis);

  Extent rows = in.extent;
  rows[along] = 1;
  const std::int64_t lines_in_row = std::exchange(rows[width_axis], 1);
  for_each_index(rows, [&](const Extent& index) {
    line.gradients = &element_at<Lane>(in.values, paused.bases, index);
    line.ranks = &element_at<Rank>(in.ranks, paused.bases, index);
    line.sums =
        &element_at<Lane>(out, paused.bases, {index[outer_axis], 0, 0, 0, index[inner_axis]});
    const std::int64_t row =
        origin(depth_axis, index[depth_axis]) + origin(height_axis, index[height_axis]);
    for (std::int64_t w = 0; w < lines_in_row; ++w) {
      line.origin = row + origin(width_axis, w);
      line.scatter(in.extent[along], offsets);
      line.gradients += gradient_pitch;
      line.ranks += rank_pitch;
    }
  });
}

using Step = void (*)(const PausedTile&, const TapOffsets&);

template <class Lane>
Step scatter_for(int choice_bytes) {
  if (choice_bytes == 1) return scatter<Lane, std::uint8_t>;
  return choice_bytes == 2 ? scatter<Lane, std::uint16_t> : scatter<Lane, std::int32_t>;
}

Interlude bound(Step step, const Geometry& geometry, const Steps& steps) {
  return [step, offsets = TapOffsets(geometry, steps)](const PausedTile& paused) {
    step(paused, offsets);
  };
}

}  // namespace

Interlude index_writer(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  return bound(strategy.lane == DType::float64 ? write_indices<double> : write_indices<float>,
               geometry,
               {geometry.index_of(0, 1, 0, 0), geometry.index_of(0, 0, 1, 0),
                geometry.index_of(0, 0, 0, 1)});
}

Interlude gradient_scatterer(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const int bytes = geometry.choice_bytes();
  return bound(
      strategy.lane == DType::float64 ? scatter_for<double>(bytes) : scatter_for<float>(bytes),
      geometry, {geometry.axes[1].in * geometry.axes[2].in, geometry.axes[2].in, 1});
}

}  // namespace tarn::pooling::cpu
