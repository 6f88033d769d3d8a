#include "ops/pooling/cpu/strategy.h"

#include <algorithm>

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

/// The widest stride that vectors can be split into phases by.
constexpr std::int64_t most_phases = 4;

AxisSet only(std::size_t axis) { return AxisSet().set(axis); }

/// Changes neither the order of the elements, nor the numbering of taps and indices.
Geometry simplified(Geometry geometry, Direction direction) {
  const auto is_global = [&](const Axis& axis) { return AxisMap(axis, direction).is_global(); };
  const auto is_absent = [&](const Axis& axis) { return axis.in == 1 && is_global(axis); };
  // Rows are long where the width is the last axis that matters.
  for (std::size_t i = 1; i < 3; ++i) {
    if (is_absent(geometry.axes[i]))
      std::rotate(geometry.axes, geometry.axes + i, geometry.axes + i + 1);
  }
  // Going forward, a large plane keeps its rows, so that they fold without a transpose.
  constexpr std::int64_t small_plane = 256;
  const std::int64_t cells = geometry.input_cells();
  if (std::ranges::all_of(geometry.axes, is_global) && !geometry.column_major_indices &&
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
    if (is_integer(geometry.dtype) && !task.records_choices() && task.request == Request::write) {
      return geometry.dtype;
    }
    needs_double = task.records_choices() && geometry.choice_bytes() > 2;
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

bool can_shift(const Strategy& strategy) {
  const Axis& axis = strategy.maps[width_axis].axis();
  const std::int64_t rows = strategy.task.geometry.outer * strategy.maps[depth_axis].axis().out *
                            strategy.maps[height_axis].axis().out;
  const bool has_short_rows = axis.out < 4 && rows >= 4;
  // Padding is stored, so there must not be far more of it than there is input.
  return !axis.adaptive && axis.stride <= most_phases && axis.extent() <= 2 * axis.in + 64 &&
         !has_short_rows;
}

Kind method_for(const Strategy& strategy, std::size_t axis) {
  if (axis != width_axis || strategy.task.geometry.inner > 1) {
    return strategy.scans(axis) ? Kind::scan : Kind::fold;
  }
  if (!strategy.is_forward() && strategy.maps[axis].is_global()) return Kind::splat;
  return can_shift(strategy) ? Kind::shift : Kind::transpose;
}

/// The loads for each target cell along an axis, and the source cells for each.
struct Cost {
  double taps = 1;
  double shrinkage = 1;
};

Cost cost_of(const Strategy& strategy, const AxisSet& axes) {
  Cost cost;
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    if (!axes[axis]) continue;
    const AxisMap& map = strategy.maps[axis];
    const auto kernel = static_cast<double>(map.axis().kernel);
    const double shrinkage =
        static_cast<double>(map.source_size()) / static_cast<double>(map.target_size());
    cost.taps *= strategy.is_forward() ? kernel : kernel * shrinkage;
    cost.shrinkage *= shrinkage;
  }
  return cost;
}

/// One fold over both loads more taps, but spares a trip through the scratch.
bool are_better_together(const Strategy& strategy, const AxisSet& first, const AxisSet& second) {
  constexpr double trip = 3;
  constexpr double most_taps = 64;
  const Cost a = cost_of(strategy, first);
  const Cost b = cost_of(strategy, second);
  return a.taps * b.taps <= std::min((a.taps + trip) * b.shrinkage + b.taps, most_taps);
}

/// The width is dearest, so it goes where the data is smallest: last going forward, first going
/// back.
void add_separable_stages(Strategy& strategy) {
  std::array order{depth_axis, height_axis, width_axis};
  if (!strategy.is_forward()) std::ranges::reverse(order);
  std::vector<Stage>& stages = strategy.stages;
  for (const std::size_t axis : order) {
    if (strategy.maps[axis].is_identity()) continue;
    const Kind kind = method_for(strategy, axis);
    if (kind == Kind::fold && !stages.empty() && stages.back().kind == Kind::fold &&
        stages.back().axes.any() && are_better_together(strategy, stages.back().axes, only(axis))) {
      stages.back().axes.set(axis);
    } else {
      stages.push_back({kind, only(axis)});
    }
  }
}

/// Each cell checks every window over it, which beats scattering while there are few.
Stage stage_for_max_gradient(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const AxisSet all = only(depth_axis) | only(height_axis) | only(width_axis);
  constexpr std::int64_t most_taps = 32;
  const bool is_regular = std::ranges::none_of(
      geometry.axes, [](const Axis& axis) { return axis.adaptive || axis.stride > most_phases; });
  if (!is_regular || geometry.window_taps() > most_taps) return {Kind::scatter, all};
  if (geometry.inner > 1) return {Kind::fold, all};
  return {can_shift(strategy) ? Kind::shift : Kind::scatter, all};
}

void choose_stages(Strategy& strategy) {
  const Task& task = strategy.task;
  std::vector<Stage>& stages = strategy.stages;
  const bool converts = task.geometry.dtype != strategy.lane;
  const Stage divide{Kind::fold, {}, true};

  if (converts) stages.push_back({Kind::widen});
  if (strategy.is(PoolType::lp)) stages.push_back({Kind::lp_before});
  if (strategy.is(PoolType::avg) && !strategy.is_forward()) stages.push_back(divide);

  const std::size_t before = stages.size();
  if (strategy.is(PoolType::max) && !strategy.is_forward()) {
    stages.push_back(stage_for_max_gradient(strategy));
  } else {
    add_separable_stages(strategy);
  }
  if (stages.size() == before) stages.push_back({Kind::fold});

  if (strategy.is(PoolType::avg) && strategy.is_forward()) {
    if (stages.back().kind == Kind::fold || stages.back().kind == Kind::shift) {
      stages.back().divides = true;
    } else {
      stages.push_back(divide);
    }
  }
  if (strategy.is(PoolType::lp)) stages.push_back({Kind::lp_after});
  const bool adds_apart = task.request == Request::add && !strategy.has(Kind::scatter);
  if (task.request != Request::null && (converts || adds_apart)) stages.push_back({Kind::narrow});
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
  constexpr std::int64_t most_overlap = 5;
  constexpr std::int64_t most_listed_taps = 64;
  constexpr std::int64_t longest_period = 8;
  const AxisMap& map = maps[axis];
  return map.axis().adaptive || map.overlap() > most_overlap ||
         map.most_taps() > most_listed_taps || map.period() > longest_period;
}

std::string Strategy::name() const {
  static constexpr std::array<std::string_view, 6> methods{"fold",      "scan",  "shift",
                                                           "transpose", "splat", "scatter"};
  std::string name;
  for (const Stage& stage : stages) {
    if (stage.axes.none()) continue;
    name += methods[static_cast<std::size_t>(stage.kind)];
    name += ' ';
  }
  return name + microkernel_target();
}

}  // namespace tarn::pooling::cpu
