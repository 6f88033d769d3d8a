#include "ops/pooling/cpu/stage_choice.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

AxisSet only(std::size_t axis) { return AxisSet().set(axis); }

AxisSet spatial_axes() { return only(depth_axis) | only(height_axis) | only(width_axis); }

bool can_shift(const Strategy& strategy) {
  const Axis& axis = strategy.maps[width_axis].axis();
  const std::int64_t rows = strategy.task.geometry.outer * strategy.maps[depth_axis].axis().out *
                            strategy.maps[height_axis].axis().out;
  const bool has_short_rows = axis.out < 4 && rows >= 4;
  // Padding is stored, so there must not be far more of it than there is input.
  return !axis.adaptive && axis.stride <= most_phases && axis.extent() <= 2 * axis.in + 64 &&
         !has_short_rows;
}

/// Whether the windows are whole, and follow each other from the first cell with no gap or overlap.
bool tiles_input(const Axis& axis) {
  return !axis.adaptive && axis.kernel == axis.stride && axis.dilation == 1 &&
         axis.pad_begin == 0 && axis.out * axis.stride <= axis.kept();
}

bool can_spread(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const auto is_cut_by_windows = [](const AxisMap& map) {
    return tiles_input(map.axis()) && map.period() == map.axis().stride;
  };
  return !strategy.is_forward() && geometry.inner > 1 && geometry.window_taps() <= 64 &&
         strategy.lane == DType::float32 && std::ranges::all_of(strategy.maps, is_cut_by_windows);
}

bool can_group(const Strategy& strategy) {
  const Axis& axis = strategy.maps[width_axis].axis();
  // Its taps must be the first to make ranks, so every stage before it has to merge into it.
  const bool can_merge = !strategy.scans(depth_axis) && !strategy.scans(height_axis) &&
                         strategy.task.geometry.window_taps() <= 0xFF;
  return can_shift(strategy) && tiles_input(axis) && axis.kernel > 1 &&
         strategy.lane != DType::float64 && (can_merge || !strategy.task.records_choices());
}

/// Whether every window has a tap in the input, and the input is not cropped.
bool has_no_gaps(const Axis& axis) {
  return !axis.adaptive && axis.dilation == 1 && axis.in > 0 && axis.pad_end >= 0 &&
         axis.pad_begin < axis.kernel && axis.origin(axis.out - 1) < axis.in;
}

bool can_slide(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const SlideWindow window{width.kernel, width.stride, geometry.inner > 1, depth.kernel > 1};
  const auto pick = strategy.is_forward() ? slide_kernel : slide_back_kernel;
  const Combiner combiner = !strategy.is(PoolType::max) ? Combiner::sum
                            : strategy.is_forward()     ? Combiner::max
                                                        : Combiner::chosen_sum;
  // A slide's tile has all channels.
  constexpr std::int64_t most_channels = 4096;
  return strategy.lane == DType::float32 && !strategy.task.writes_indices &&
         std::ranges::all_of(geometry.axes, has_no_gaps) && depth.kernel <= width.kernel &&
         depth.stride <= most_phases && height.kernel == width.kernel &&
         height.stride == width.stride && geometry.inner <= most_channels &&
         pick(combiner, window) != nullptr;
}

bool gains_from_sliding(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const auto& [depth, height, width] = geometry.axes;
  const bool reads_choices = strategy.reads_choices();
  const bool has_choices = reads_choices || strategy.task.records_choices();
  if (height.out < 3) return false;
  // A strip reduces each plane again for every window along the depth.
  if (depth.kernel > 1 && !has_choices && !strategy.is_beyond_cache()) return false;
  const bool shares_rows = width.kernel > 2;
  if (width.stride == 1) {
    // Stores that go across channels cost more than a fold's few tests.
    if (reads_choices && width.kernel <= 3 && geometry.inner > (shares_rows ? widest_vector : 1)) {
      return false;
    }
    // They cost most if each also straddles two cache lines.
    const bool straddles = geometry.inner > widest_vector && geometry.inner % widest_vector != 0;
    if (straddles && !strategy.is_forward()) return false;
    const std::int64_t row = width.out * geometry.inner;
    return has_choices ? row >= 6 : shares_rows && row >= 12;
  }
  // With a stride, windows share few rows. The gain is then in ranks, or in whole vectors.
  if (geometry.inner == 1) {
    if (has_choices) return width.out >= 6;
    // A strip also prefetches more evenly than a group.
    return width.out >= 10 &&
           (!tiles_input(width) || (strategy.is_forward() && strategy.is_beyond_cache()));
  }
  if (geometry.inner == widest_vector) {
    return shares_rows && (!reads_choices || strategy.is_beyond_cache());
  }
  return geometry.inner < widest_vector / 2 && (reads_choices ? !shares_rows : has_choices);
}

Kind method_for(const Strategy& strategy, std::size_t axis) {
  if (axis != width_axis || strategy.task.geometry.inner > 1) {
    return strategy.scans(axis) ? Kind::scan : Kind::fold;
  }
  if (!strategy.is_forward() && strategy.maps[axis].axis().is_global()) return Kind::splat;
  if (can_group(strategy)) return Kind::group;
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
  // Counted in taps, which are dearer for a max and for elements that must be widened.
  const bool has_dear_taps =
      strategy.is(PoolType::max) ||
      (strategy.is_forward() && strategy.task.geometry.dtype != strategy.lane);
  const double trip = has_dear_taps ? 1 : 3;
  constexpr double most_taps = 64;
  const Cost a = cost_of(strategy, first);
  const Cost b = cost_of(strategy, second);
  return a.taps * b.taps <= std::min((a.taps + trip) * b.shrinkage + b.taps, most_taps);
}

/// Whether the stage before an axis should do that axis too.
bool merges(const Strategy& strategy, const Stage& before, Kind kind, std::size_t axis) {
  if (kind == Kind::group) return before.kind == Kind::fold;
  if (kind != Kind::fold || (before.kind != Kind::fold && before.kind != Kind::group)) return false;
  const bool keeps_ranks_first =
      strategy.task.records_choices() && method_for(strategy, width_axis) == Kind::group;
  const AxisSet folded =
      before.kind == Kind::group ? AxisSet(before.axes).reset(width_axis) : before.axes;
  return keeps_ranks_first || are_better_together(strategy, folded, only(axis));
}

/// The width is dearest, so it goes where the data is smallest: last going forward, first going
/// back. But where one axis would grow the data far beyond both tensors before another shrinks it,
/// those that shrink go first.
std::array<TileAxis, 3> order_of_axes(const Strategy& strategy) {
  std::array order{depth_axis, height_axis, width_axis};
  if (!strategy.is_forward()) std::ranges::reverse(order);
  const auto shrinkage = [&](TileAxis axis) { return cost_of(strategy, only(axis)).shrinkage; };
  constexpr double most_growth = 4;
  const double least = std::min(cost_of(strategy, spatial_axes()).shrinkage, 1.0) / most_growth;
  if (shrinkage(order[0]) * std::min(shrinkage(order[1]), 1.0) < least) {
    std::ranges::stable_sort(order, std::greater(), shrinkage);
  }
  return order;
}

void add_separable_stages(Strategy& strategy) {
  std::vector<Stage>& stages = strategy.stages;
  for (const std::size_t axis : order_of_axes(strategy)) {
    if (strategy.maps[axis].axis().is_identity()) continue;
    const Kind kind = method_for(strategy, axis);
    if (!stages.empty() && merges(strategy, stages.back(), kind, axis)) {
      stages.back().axes.set(axis);
      if (kind == Kind::group) stages.back().kind = kind;
    } else {
      stages.push_back({kind, only(axis)});
    }
  }
}

/// Each cell checks every window over it, which beats scattering while there are few.
Stage stage_for_max_gradient(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const AxisSet all = spatial_axes();
  const bool is_regular = std::ranges::none_of(
      geometry.axes, [](const Axis& axis) { return axis.adaptive || axis.stride > most_phases; });
  const auto has_at_most = [&](std::int64_t taps) {
    return is_regular && geometry.window_taps() <= taps;
  };
  if (geometry.inner > 1) {
    return {has_at_most(geometry.inner < 8 ? 4 : 32) ? Kind::fold : Kind::scatter, all};
  }
  if (has_at_most(32) && can_group(strategy)) return {Kind::group, all};
  // With a stride, the phases of a short row do not fill their vectors.
  const bool fills_vectors = geometry.axes[2].stride == 1 || geometry.axes[2].out >= 24;
  return {has_at_most(9) && fills_vectors && can_shift(strategy) ? Kind::shift : Kind::scatter,
          all};
}

/// Whether the first stage can read narrow elements itself, which spares a widened copy.
bool widens_as_it_folds(const Strategy& strategy) {
  const DType dtype = strategy.task.geometry.dtype;
  return dtype != strategy.lane && strategy.lane == DType::float32 && strategy.is_forward() &&
         strategy.stages.front().kind == Kind::fold && !strategy.is(PoolType::lp) &&
         (!strategy.is(PoolType::max) || (is_floating(dtype) && strategy.task.records_choices()));
}

/// Whether the last stage so far can also divide.
bool can_divide(const Strategy& strategy) {
  const Stage& stage = strategy.stages.back();
  if (strategy.stages.size() == 1 && widens_as_it_folds(strategy)) return false;
  const bool interleaves = !strategy.is_forward() && strategy.maps[width_axis].axis().stride > 1;
  return stage.is_direct() || (stage.kind == Kind::shift && !interleaves);
}

/// Dividing the sums at the end takes no pass of its own. Going back, that needs one divisor for
/// all.
bool divides_last(const Strategy& strategy) {
  if (strategy.is_forward()) return true;
  const Geometry& geometry = strategy.task.geometry;
  const std::int64_t divisor = geometry.common_divisor();
  const bool is_cheap = std::has_single_bit(static_cast<std::uint64_t>(divisor)) ||
                        geometry.input_cells() <= 2 * geometry.output_cells() ||
                        strategy.has(Kind::spread);
  return divisor != 0 && is_cheap && can_divide(strategy);
}

/// A target that cannot stay in the last cache is better written without being read into it.
bool streams(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  constexpr std::int64_t larger_than_cache = std::int64_t{40} << 20;
  const std::int64_t elements =
      strategy.is_forward() ? geometry.output_size() : geometry.input_size();
  return elements * static_cast<std::int64_t>(size_of(geometry.dtype)) >= larger_than_cache &&
         !strategy.has(Kind::scatter);
}

}  // namespace

void choose_stages(Strategy& strategy) {
  const Task& task = strategy.task;
  std::vector<Stage>& stages = strategy.stages;
  if (can_slide(strategy) && gains_from_sliding(strategy)) {
    stages.push_back({Kind::slide, spatial_axes()});
  } else if (can_spread(strategy)) {
    stages.push_back({Kind::spread, spatial_axes()});
  } else if (strategy.reads_choices()) {
    stages.push_back(stage_for_max_gradient(strategy));
  } else {
    add_separable_stages(strategy);
  }
  if (stages.empty()) stages.push_back({Kind::fold});

  if (strategy.is(PoolType::avg)) {
    if (!divides_last(strategy)) {
      stages.insert(stages.begin(), {Kind::fold, {}, true});
    } else if (can_divide(strategy)) {
      stages.back().divides = true;
    } else {
      stages.push_back({Kind::fold, {}, true});
    }
  }
  if (strategy.is(PoolType::lp)) {
    stages.insert(stages.begin(), {Kind::lp_before});
    stages.push_back({Kind::lp_after});
  }

  const bool converts = task.geometry.dtype != strategy.lane;
  if (converts && !widens_as_it_folds(strategy)) stages.insert(stages.begin(), {Kind::widen});
  if (task.request == Request::null) return;
  if (converts || (task.request == Request::add && !strategy.has(Kind::scatter))) {
    stages.push_back({Kind::narrow});
  } else if (streams(strategy)) {
    stages.push_back({Kind::stream});
  }
}

}  // namespace tarn::pooling::cpu
