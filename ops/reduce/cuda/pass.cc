// Lays a plan's tiles out over the threads of a block.

#include "ops/reduce/cuda/pass.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "core/fail.h"
#include "ops/reduce/tiling.h"

namespace tarn::reduce::gpu {
namespace {

/// A block that has so few tiles is done sooner than a second launch would start.
constexpr std::int64_t few_tiles = 4;

Tiling tiling_for(const Plan& plan, int state_bytes) {
  const std::int64_t slots = slots_for(state_bytes);
  TileLimits limits{.widest = slots, .capacity = slots, .alignment = pack_lanes};
  // Rows of 256 suit the memory. What stays in the cache can have shorter ones, to make more tasks.
  const bool is_cached = plan.results * plan.count <= 2 << 20;
  for (std::int64_t width = 256;; width /= 2) {
    limits.preferred_height = slots / width;
    Tiling tiling(plan, limits);
    if (!is_cached || width == 8 || tiling.tiles <= few_tiles || tiling.tasks >= 128) return tiling;
  }
}

/// This depends on the shapes alone, so the order of the additions is the same on every GPU.
std::int64_t chunk_tiles_for(const Tiling& tiling) {
  constexpr std::int64_t enough_blocks = 2048;
  constexpr std::int64_t longest_accurate_sum = 128;
  const std::int64_t chunks =
      std::min(ceil_div(enough_blocks, tiling.tasks), tiling.tiles / few_tiles);
  const std::int64_t tiles = ceil_div(tiling.tiles, std::max<std::int64_t>(chunks, 1));
  return std::clamp<std::int64_t>(tiles, 1, longest_accurate_sum);
}

void set_outer_axes(Pass& pass, const Tiling& tiling) {
  for (const auto* axes : {&tiling.task_axes, &tiling.tile_axes}) {
    for (const Axis& axis : *axes) {
      OuterAxis& outer = pass.outer[pass.outer_rank++];
      outer.size = Divider<int>(axis.size);
      std::ranges::copy(axis.strides, outer.strides);
    }
  }
  pass.task_rank = static_cast<int>(tiling.task_axes.size());
  pass.tasks = Divider<int>(tiling.tasks);
  pass.tiles = static_cast<int>(tiling.tiles);
  pass.chunk_tiles = static_cast<int>(chunk_tiles_for(tiling));
  if (tiling.tile_axes.size() == 1) {
    pass.even_tiles = static_cast<int>(tiling.rows.size / tiling.height);
  }
}

Packing packing_of(Array array, const Tiling& tiling) {
  const auto varies = [&](const Axis& axis) { return axis.strides[array] != 0; };
  const Axis& cut = tiling.cut_axis();
  if (std::ranges::all_of(tiling.inner, varies) && (varies(cut) || cut.size == 1)) {
    return Packing::dense;
  }
  if (std::ranges::none_of(tiling.inner, varies) && !varies(cut)) return Packing::same;
  if (tiling.inner.empty() || tiling.inner.back().size % pack_lanes != 0) return Packing::scattered;
  return varies(tiling.inner.back()) ? Packing::run : Packing::same;
}

void set_tile(Pass& pass, const Tiling& tiling) {
  pass.all_rows = tiling.rows.size;
  pass.height = static_cast<int>(tiling.height);
  std::ranges::copy(tiling.rows.strides, pass.row_strides);
  pass.rows_are_adjacent = tiling.rows_are_adjacent();
  pass.pitch =
      Divider<int>(round_up<std::int64_t>(tiling.width(), pass.rows_are_adjacent ? 1 : pack_lanes));
  pass.all_groups = tiling.groups.size;
  pass.breadth = static_cast<int>(tiling.breadth);
  pass.group_size = static_cast<int>(tiling.group_size);
  pass.group_results = static_cast<int>(tiling.group_size_in(result));
  std::ranges::copy(tiling.groups.strides, pass.group_strides);
  for (const Axis& axis : std::views::reverse(tiling.inner)) {
    InnerAxis& inner = pass.inner[pass.inner_rank++];
    inner.size = Divider<int>(axis.size);
    std::ranges::copy(axis.strides, inner.strides);
  }
  for (const Array array : {big, lhs, rhs}) pass.packings[array] = packing_of(array, tiling);
}

/// A fold with few outputs takes several steps, so that more threads share its first.
void add_fold(Pass& pass, FoldShape shape) {
  constexpr std::int64_t least_run = 8;
  while (shape.count > 1) {
    const std::int64_t sharers = block_size / (shape.groups * shape.width);
    const std::int64_t left = shape.count <= 2 * least_run
                                  ? 1
                                  : std::clamp<std::int64_t>(sharers, 1, shape.count / least_run);
    pass.folds[pass.fold_count++] = {static_cast<int>(shape.count * shape.width),
                                     Divider<int>(left * shape.width),
                                     static_cast<int>(shape.groups * left * shape.width)};
    shape.count = left;
  }
}

void set_folds(Pass& pass, const Tiling& tiling) {
  // Slots without an element hold the identity, so one long run can be rounded up to whole packs.
  const std::int64_t pitch = pass.pitch.divisor();
  const bool is_one_run = pitch == 1 && tiling.height > 1;
  std::vector<FoldShape> folds{
      {1, round_up<std::int64_t>(tiling.height, is_one_run ? pack_lanes : 1), pitch}};
  for (const FoldShape& shape : tiling.folds_to(result)) {
    folds.push_back({tiling.breadth * shape.groups, shape.count, shape.width});
  }
  pass.packs_fold = folds.back().width == 1 && folds.back().count % pack_lanes == 0;
  for (FoldShape& shape : folds) {
    if (pass.packs_fold) (shape.width == 1 ? shape.count : shape.width) /= pack_lanes;
    add_fold(pass, shape);
  }
}

void set_operation(Pass& pass, const Plan& plan) {
  pass.operation = operation_of(plan);
  pass.operands = plan.operands;
  std::ranges::copy(plan.dtypes, pass.dtypes);
  pass.outer_function = plan.outer;
  pass.inner_function = plan.inner;
  pass.results = plan.results;
  pass.is_partial = pass.tiles > pass.chunk_tiles;
  pass.divisor = plan.divisor;
  pass.result_dtype = pass.is_partial ? plan.accumulator : plan.result_dtype;
  pass.adds = !pass.is_partial && plan.request == Request::add;
}

}  // namespace

Pass make_pass(const Plan& plan, int state_bytes) {
  const Tiling tiling = tiling_for(plan, state_bytes);
  constexpr std::int64_t most_tiles = std::numeric_limits<int>::max() / 2;
  if (tiling.tasks * std::max<std::int64_t>(tiling.tiles, 1) > most_tiles) {
    fail("{} results of {} elements each are too many for a GPU", plan.results, plan.count);
  }
  Pass pass{};
  set_outer_axes(pass, tiling);
  set_tile(pass, tiling);
  set_folds(pass, tiling);
  set_operation(pass, plan);
  return pass;
}

}  // namespace tarn::reduce::gpu
