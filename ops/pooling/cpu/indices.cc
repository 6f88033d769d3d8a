// The int64 indices of max, from the ranks of a tile.

#include <memory>

#include "ops/pooling/cpu/interludes.h"
#include "ops/pooling/cpu/tap_offsets.h"

namespace tarn::pooling::cpu {
namespace {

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

}  // namespace

Interlude index_writer(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const auto offsets = std::make_shared<const TapOffsets>(
      geometry, std::array{geometry.index_of(0, 1, 0, 0), geometry.index_of(0, 0, 1, 0),
                           geometry.index_of(0, 0, 0, 1)});
  const auto write = strategy.lane == DType::float64 ? write_indices<double> : write_indices<float>;
  return [offsets, write](const PausedTile& paused) { write(paused, *offsets); };
}

}  // namespace tarn::pooling::cpu
