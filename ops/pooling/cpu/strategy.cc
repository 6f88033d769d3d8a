#include "ops/pooling/cpu/strategy.h"

#include <algorithm>

#include "ops/pooling/cpu/stage_choice.h"

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

/// Changes neither the order of the elements, nor the numbering of taps and indices.
Geometry simplified(Geometry geometry, Direction direction) {
  const auto is_absent = [&](const Axis& axis) { return axis.in == 1 && axis.is_global(); };
  // One empty axis empties every window, and then the others need no room, however long they are.
  if (geometry.input_cells() == 0) {
    for (Axis& axis : geometry.axes) {
      if (!is_absent(axis)) axis.in = 0;
    }
  }
  // Rows are long where the width is the last axis that matters.
  for (std::size_t i = 1; i < 3; ++i) {
    if (is_absent(geometry.axes[i])) {
      std::rotate(geometry.axes, geometry.axes + i, geometry.axes + i + 1);
    }
  }
  // Going forward, a large plane keeps its rows, so that they fold without a transpose.
  const std::int64_t cells = geometry.input_cells();
  if (std::ranges::all_of(geometry.axes, &Axis::is_global) && !geometry.column_major_indices &&
      (direction == Direction::backward || cells <= small_plane)) {
    geometry.axes[0] = geometry.axes[1] = {};
    geometry.axes[2] = {.in = cells, .kernel = cells, .stride = cells};
  }
  return geometry;
}

DType choose_lane(const Task& task) {
  const Geometry& geometry = task.geometry;
  if (geometry.dtype == DType::float64) return DType::float64;
  bool needs_double = false;
  if (geometry.type == PoolType::max) {
    const bool only_compares = task.direction == Direction::forward && !task.records_choices() &&
                               task.request == Request::write;
    if (only_compares) return geometry.dtype;
    // A scan's ranks reach twice the number of taps, and must stay exact.
    needs_double = task.records_choices() && geometry.window_taps() >= 1 << 22;
  } else if (is_integer(geometry.dtype)) {
    // Up to here, a float32 quotient is never rounded onto a tie that it is not.
    constexpr std::int64_t exact_divisor = 1 << 14;
    needs_double = geometry.window_taps() > exact_divisor ||
                   geometry.divisor_override > exact_divisor ||
                   geometry.divisor_override < -exact_divisor;
  } else {
    // Past this, a running float32 sum loses too many digits.
    constexpr std::int64_t longest_sum = 4096;
    needs_double = std::ranges::any_of(geometry.axes, [&](const Axis& axis) {
      return AxisMap(axis, task.direction).most_taps() > longest_sum;
    });
    needs_double =
        needs_double || (geometry.type == PoolType::lp && geometry.p != 1 && geometry.p != 2);
  }
  return needs_double ? DType::float64 : DType::float32;
}

}  // namespace

Strategy::Strategy(const Task& given) : task(given) {
  task.geometry = simplified(given.geometry, task.direction);
  const Geometry& geometry = task.geometry;
  maps[outer_axis] = {{.in = geometry.outer, .out = geometry.outer}, task.direction};
  maps[inner_axis] = {{.in = geometry.inner, .out = geometry.inner}, task.direction};
  const bool by_tap = is(PoolType::max) && (task.records_choices() || !is_forward());
  std::int64_t weight = 1;
  for (std::size_t axis = width_axis; axis >= depth_axis; --axis) {
    maps[axis] = {geometry.axes[axis - depth_axis], task.direction, by_tap};
    rank_weights[axis] = weight;
    weight *= maps[axis].axis().kernel;
  }
  lane = choose_lane(task);
  choose_stages(*this);
}

bool Strategy::has(Kind kind) const { return std::ranges::count(stages, kind, &Stage::kind) > 0; }

bool Strategy::scans(std::size_t axis) const {
  // A fold lists its taps, and needs a call for each period and for each cell near an edge.
  constexpr std::int64_t most_listed_taps = 64;
  constexpr std::int64_t longest_period = 8;
  const AxisMap& map = maps[axis];
  // A scan gains nothing on a few wide windows side by side, and needs a copy of them for ranks.
  const Axis& windows = map.axis();
  if (is_forward() && windows.out <= 64 && windows.kernel > 8 && windows.kernel <= 4096 &&
      (windows.adaptive || map.overlap() == 1)) {
    return false;
  }
  // Along a long row of whole vectors, the edges count for little.
  const bool is_long = is_forward() && axis == width_axis && task.geometry.inner >= widest_vector &&
                       windows.out >= 16 * windows.kernel;
  const std::int64_t most_overlap = !is_long ? 5 : task.records_choices() ? 12 : 8;
  return windows.adaptive || map.overlap() > most_overlap || map.most_taps() > most_listed_taps ||
         map.period() > longest_period;
}

std::int64_t Strategy::traffic() const {
  const std::int64_t elements = task.geometry.input_size() + task.geometry.output_size();

  const bool is_one_sweep =
      stages.size() == 1 && stages[0].is_direct() && task.geometry.window_taps() <= 8;
  return elements * static_cast<std::int64_t>(size_of(lane)) * (is_one_sweep ? 1 : 4) / 2;
}

bool Strategy::moves_more_than(std::int64_t bytes) const {
  const Geometry& geometry = task.geometry;
  return geometry.input_size() + geometry.output_size() >
         bytes / static_cast<std::int64_t>(size_of(geometry.dtype));
}

std::string Strategy::name() const {
  static constexpr std::array<std::string_view, 9> methods{
      "fold", "scan", "shift", "group", "transpose", "splat", "slide", "spread", "scatter"};
  std::string name;
  for (const Stage& stage : stages) {
    if (stage.axes.none()) continue;
    name += methods[static_cast<std::size_t>(stage.kind)];
    name += ' ';
  }
  return name + microkernel_target();
}

}  // namespace tarn::pooling::cpu
