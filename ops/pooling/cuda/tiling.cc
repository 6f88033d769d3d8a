#include "ops/pooling/cuda/tiling.h"

#include <algorithm>
#include <utility>

#include "core/cuda/launch.h"
#include "ops/pooling/cuda/tile_space.h"

namespace tarn::pooling::gpu {
namespace {

using tarn::gpu::Divider;

Side describe_side(const TileSpace& space, const Box& box, const Box& sizes) {
  Side side{};
  std::int64_t stride = space.geometry.inner;
  for (int axis = tile_rank - 1; axis >= 0; --axis) {
    side.sizes[axis] = static_cast<int>(sizes[axis]);
    side.box[axis] = ShortDivider(static_cast<int>(box[axis]));
    if (axis == column_axis) continue;
    side.strides[axis] = static_cast<unsigned>(stride);
    stride *= sizes[axis];
  }
  side.strides[column_axis] = space.lanes_adjoin ? space.footprint.lanes : 1;
  side.lane_stride = space.lanes_adjoin        ? 1
                     : space.lanes_over_groups ? static_cast<unsigned>(stride)
                                               : side.sizes[column_axis];
  side.elements = static_cast<unsigned>(space.geometry.outer * side.strides[group_axis]);
  side.box_items = static_cast<int>(product(box));
  return side;
}

void describe_lanes(const TileSpace& space, Tiling& tiling) {
  tiling.lanes_adjoin = space.lanes_adjoin;
  tiling.lanes_over_groups = space.lanes_over_groups;
  const bool over_groups = space.lanes_over_groups;
  tiling.lane_limit = static_cast<int>(over_groups ? space.geometry.outer : space.geometry.inner);
  tiling.lane_step =
      space.lanes_adjoin ? 0 : tiling.target.sizes[over_groups ? group_axis : column_axis];
}

void describe_axes(const TileSpace& space, const Box& targets, Tiling& tiling) {
  const Box outputs = space.is_forward() ? targets : space.sources_of(targets);
  auto weight = static_cast<unsigned>(space.geometry.window_taps());
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = space.geometry.axes[i];
    weight /= static_cast<unsigned>(axis.kernel);
    tiling.axes[i] = {.axis = axis.as<int>(),
                      .step = static_cast<int>(source_step(space.footprint.direction, axis)),
                      .digit_weight = weight,
                      .scale = static_cast<int>(space.reaches[i].scale),
                      .shift = static_cast<int>(space.reaches[i].begin),
                      .divider = Divider<int>(space.reaches[i].divisor),
                      .last_start = static_cast<int>(axis.in),
                      .width = 0,
                      .first_span = tiling.span_entries,
                      .first_count = tiling.count_entries};
    tiling.span_entries += static_cast<int>(targets[first_spatial + i]);
    tiling.count_entries += static_cast<int>(outputs[first_spatial + i]);
  }
}

void describe_sweeps(const TileSpace& space, const Box& targets, Tiling& tiling) {
  Box box = space.sources_of(targets);
  auto items = static_cast<int>(space.staged_items(box));
  tiling.sweep_count = space.sweep_count;
  for (int i = 0; i < space.sweep_count; ++i) {
    const int axis = first_spatial + space.swept[i];
    const auto lines = static_cast<int>(product(box, 0, axis));
    const auto width = static_cast<int>(product(box, axis + 1));
    const auto sources = static_cast<int>(std::exchange(box[axis], targets[axis]));
    const auto count = static_cast<int>(targets[axis]);
    TileAxis& along = tiling.axes[space.swept[i]];
    along.width = width;
    along.last_start = tiling.source.sizes[axis] - sources;

    const bool is_last = i + 1 == space.sweep_count;
    const int strip = is_last && width == 1 ? 1 : space.strip_length(space.swept[i]);
    const int strips = ceil_div(count, strip);
    Sweep& sweep = is_last ? tiling.last_sweep : tiling.early_sweeps[i];
    sweep = {.line_sources = sources * width,
             .targets = count,
             .width = ShortDivider(width),
             .strip = strip,
             .strips = ShortDivider(strips),
             .threads = lines * strips * width,
             .source_items = items,
             .target_items = lines * count * width,
             .step = std::min(along.step, sources) * width,
             .first_span = along.first_span,
             .digit_weight = along.digit_weight,
             .digit_period = along.digit_weight * along.axis.kernel};
    items = lines * count * width;
  }
}

void describe_launch(const TileSpace& space, const Box& targets, Tiling& tiling) {
  tiling.blocks = 1;
  for (int axis = 0; axis < tile_rank; ++axis) {
    tiling.tiles[axis] = Divider<int>(ceil_div(space.target_sizes[axis], targets[axis]));
    tiling.blocks *= tiling.tiles[axis].divisor();
  }
  const int items = std::max(tiling.source.box_items, tiling.target.box_items);
  tiling.block_size = std::min(round_up(items, tarn::gpu::warp_size), tile_block_size);
  tiling.staged_items = static_cast<int>(space.staged_items(space.sources_of(targets)));
  const auto [first, second] = space.buffer_bytes(targets);
  tiling.second_buffer = static_cast<unsigned>(first);
  tiling.spans = static_cast<unsigned>(first + second);
  tiling.tap_counts = tiling.spans + tiling.span_entries * sizeof(TileSpan);
  tiling.shared_bytes = tiling.tap_counts + tiling.count_entries * sizeof(int);
}

}  // namespace

std::optional<Tiling> plan_tiles(const Geometry& geometry, const Footprint& footprint,
                                 int multiprocessors) {
  const bool has_long_choices = geometry.type == PoolType::max && geometry.choice_bytes() > 2;
  if (!fits_32_bits(geometry) || has_long_choices) return std::nullopt;
  const TileSpace space(geometry, footprint);
  const std::optional<Box> targets = space.best_tile(multiprocessors);
  if (!targets) return std::nullopt;

  Tiling tiling{};
  tiling.source = describe_side(space, space.sources_of(*targets), space.source_sizes);
  tiling.target = describe_side(space, *targets, space.target_sizes);
  tiling.count_include_pad = geometry.count_include_pad;
  describe_lanes(space, tiling);
  describe_axes(space, *targets, tiling);
  describe_sweeps(space, *targets, tiling);
  describe_launch(space, *targets, tiling);
  return tiling;
}

}  // namespace tarn::pooling::gpu
