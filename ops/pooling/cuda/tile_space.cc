#include "ops/pooling/cuda/tile_space.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "core/cuda/launch.h"
#include "core/cuda/pack.h"

namespace tarn::pooling::gpu {
namespace {

/// Keeps offsets in a tile within TileSpan and ShortDivider.
constexpr std::int64_t most_items = 4096;

Reach reach_of(Direction direction, const Axis& axis) {
  const std::int64_t sources = source_count(direction, axis);
  const std::int64_t targets = target_count(direction, axis);
  if (axis.adaptive) return {sources, 0, sources + targets - 1, targets};
  if (direction == Direction::forward) {
    return {axis.stride, -axis.pad_begin, axis.extent() - axis.pad_begin, 1};
  }
  const std::int64_t end = axis.pad_begin + axis.stride;
  return {1, end - axis.extent(), end, axis.stride};
}

/// The most sources that any run of this many targets has.
std::int64_t most_sources(const Reach& reach, std::int64_t targets) {
  const std::int64_t last_end = (targets - 1) * reach.scale + reach.end;
  if (reach.divisor == 1) return last_end - reach.begin;
  const bool runs_are_alike = targets * reach.scale % reach.divisor == 0;
  return runs_are_alike ? floor_div(last_end, reach.divisor) - floor_div(reach.begin, reach.divisor)
                        : ceil_div(last_end - reach.begin, reach.divisor);
}

std::int64_t table_entries(const Box& box) { return box[1] + box[2] + box[3]; }

}  // namespace

std::int64_t product(const Box& box, int first, int last) {
  return std::accumulate(box.begin() + first, box.begin() + last, std::int64_t{1},
                         std::multiplies());
}

TileSpace::TileSpace(const Geometry& problem, const Footprint& rule)
    : geometry(problem), footprint(rule), lanes_adjoin(problem.inner % rule.lanes == 0) {
  const std::int64_t lanes = rule.lanes;
  const std::int64_t outer = geometry.outer;
  const std::int64_t inner = geometry.inner;
  lanes_over_groups =
      !lanes_adjoin && round_up(outer, lanes) * inner <= outer * round_up(inner, lanes);
  source_sizes[group_axis] = lanes_over_groups ? ceil_div(outer, lanes) : outer;
  source_sizes[column_axis] = lanes_over_groups ? inner : ceil_div(inner, lanes);
  target_sizes = source_sizes;
  for (int i = 0; i < 3; ++i) {
    reaches[i] = reach_of(rule.direction, geometry.axes[i]);
    source_sizes[first_spatial + i] = source_count(rule.direction, geometry.axes[i]);
    target_sizes[first_spatial + i] = target_count(rule.direction, geometry.axes[i]);
  }
  choose_sweeps();
}

void TileSpace::choose_sweeps() {
  // The first maximum in row-major order is found by taking the last axis first, and the gradient
  // goes the same way back.
  int idle_axis = -1;
  for (int i = 0; i < 3; ++i) {
    const int spatial = is_forward() ? 2 - i : i;
    if (geometry.axes[spatial].is_identity()) {
      idle_axis = spatial;
    } else {
      swept[sweep_count++] = spatial;
    }
  }
  // Strips along the innermost axis would scatter a warp's stores, so a plain copy follows them.
  const bool needs_copy = sweep_count == 0 || (swept[sweep_count - 1] == 2 && strip_length(2) > 1 &&
                                               target_sizes[column_axis] == 1);
  if (needs_copy && idle_axis >= 0) swept[sweep_count++] = idle_axis;
}

int TileSpace::strip_length(int spatial) const {
  const Axis& axis = geometry.axes[spatial];
  if (!footprint.shares_taps || axis.dilation > 1 || axis.adaptive) return 1;
  // Odd, so that the strips of neighbouring threads start in different banks.
  const std::int64_t overlap = axis.kernel / axis.stride;
  return overlap >= 20 ? 5 : overlap >= 9 ? 3 : 1;
}

Box TileSpace::sources_of(Box targets) const {
  for (int i = 0; i < 3; ++i) {
    std::int64_t& extent = targets[first_spatial + i];
    extent = std::clamp<std::int64_t>(most_sources(reaches[i], extent), 1,
                                      source_sizes[first_spatial + i]);
  }
  return targets;
}

std::int64_t TileSpace::staged_items(const Box& sources) const {
  return round_up<std::int64_t>(product(sources), tarn::gpu::warp_size * footprint.loads_in_flight);
}

std::array<std::int64_t, 2> TileSpace::buffer_bytes(const Box& targets) const {
  Box box = sources_of(targets);
  std::array<std::int64_t, 2> bytes{staged_items(box) * footprint.staged_bytes, 0};
  for (int i = 1; i < sweep_count; ++i) {
    const int axis = first_spatial + swept[i - 1];
    box[axis] = targets[axis];
    bytes[i % 2] = std::max(bytes[i % 2], product(box) * footprint.stored_bytes);
  }
  for (std::int64_t& size : bytes) size = round_up<std::int64_t>(size, tarn::gpu::pack_bytes);
  return bytes;
}

bool TileSpace::fits(const Box& targets, std::int64_t item_limit) const {
  const Box sources = sources_of(targets);
  if (std::max(product(sources), product(targets)) > item_limit) return false;
  const auto [first, second] = buffer_bytes(targets);
  const std::size_t tables = table_entries(targets) * sizeof(TileSpan) +
                             table_entries(is_forward() ? targets : sources) * sizeof(int);
  return first + second + tables <= tarn::gpu::most_shared_bytes;
}

/// The cost of moving a box, in packs. Each run of neighbours in memory wastes some bytes, and more
/// if its ends are not aligned.
double TileSpace::traffic(const Box& box, const Box& sizes) const {
  std::int64_t run_bytes = size_of(geometry.dtype) * (lanes_adjoin ? footprint.lanes : 1);
  for (int axis = tile_rank - 1; axis >= 0; --axis) {
    run_bytes *= box[axis];
    if (box[axis] < sizes[axis]) break;
  }
  const double wasted_bytes = lanes_adjoin ? 12 : 32;
  return static_cast<double>(product(box)) * (1 + wasted_bytes / static_cast<double>(run_bytes));
}

double TileSpace::cost(const Box& targets) const {
  double tiles = 1;
  for (int axis = 0; axis < tile_rank; ++axis) {
    tiles *= static_cast<double>(ceil_div(target_sizes[axis], targets[axis]));
  }
  return tiles * (traffic(sources_of(targets), source_sizes) + traffic(targets, target_sizes) +
                  static_cast<double>(table_entries(targets)));
}

/// The next larger extent that cuts an axis into even parts.
std::int64_t TileSpace::next_extent(int axis, std::int64_t extent) const {
  const std::int64_t size = target_sizes[axis];
  const std::int64_t tiles = std::max<std::int64_t>(ceil_div(size, extent) * 3 / 4, 1);
  const std::int64_t next = std::max(ceil_div(size, tiles), extent + 1);
  // Two packs fill a sector of memory. Backward, a multiple of the stride shares the fewest sources
  // with the neighbouring tiles.
  std::int64_t unit = axis == column_axis ? 2 : 1;
  if (axis != column_axis && axis != group_axis && !is_forward()) {
    unit = geometry.axes[axis - first_spatial].stride;
  }
  return std::min(2 * next < unit ? 2 * extent : round_up(next, unit), size);
}

/// Widens a box as far as it goes, each time along the one of its first `axes` that saves the most
/// for the room that it takes.
Box TileSpace::grown(Box box, int axes, std::int64_t item_limit) const {
  for (Box last{}; box != last;) {
    last = box;
    const double last_cost = cost(last);
    double best_gain = -std::numeric_limits<double>::infinity();
    for (int axis = axes - 1; axis >= 0; --axis) {
      if (last[axis] == target_sizes[axis]) continue;
      Box wider = last;
      wider[axis] = next_extent(axis, last[axis]);
      if (!fits(wider, item_limit)) continue;
      const double kept = static_cast<double>(last[axis]) / static_cast<double>(wider[axis]);
      const double gain = (last_cost - cost(wider)) / (1 - kept);
      if (gain <= best_gain) continue;
      box = wider;
      best_gain = gain;
    }
  }
  return box;
}

std::optional<Box> TileSpace::best_tile(int multiprocessors) const {
  Box start{1, 1, 1, 1, 1};
  if (!fits(start, most_items)) return std::nullopt;
  // A small problem gets small tiles, so that every multiprocessor has a few.
  const std::int64_t items = std::max(product(source_sizes), product(target_sizes));
  const std::int64_t item_limit = std::clamp<std::int64_t>(
      std::max(items / (3 * multiprocessors), 4 * product(sources_of(start))), tile_block_size,
      most_items);
  // More columns pay off at once and wider windows only later, so growth cannot weigh the two.
  Box best = start;
  for (const std::int64_t columns : {1, 2, 4, 8, 16}) {
    start[column_axis] = std::min(columns, target_sizes[column_axis]);
    if (!fits(start, item_limit)) break;
    const Box box = grown(grown(start, column_axis, item_limit), tile_rank, item_limit);
    if (cost(box) < cost(best)) best = box;
    if (columns >= target_sizes[column_axis]) break;
  }
  return best;
}

}  // namespace tarn::pooling::gpu
