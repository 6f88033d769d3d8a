#include "ops/reduce/tiling.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "core/arithmetic.h"

namespace tarn::reduce {
namespace {

/// The size of the innermost reduced axis, or 1.
std::int64_t nearest_reduced_size(std::span<const Axis> axes) {
  const auto found = std::ranges::find_if(axes.rbegin(), axes.rend(), &Axis::is_reduced);
  return found == axes.rend() ? 1 : std::max<std::int64_t>(found->size, 1);
}

/// The size of the fewest even pieces, of at most `most`, that make up `size`.
std::int64_t piece_size(std::int64_t size, std::int64_t most, std::int64_t multiple) {
  if (size <= most) return std::max<std::int64_t>(size, 1);
  if (most < multiple) multiple = 1;
  most = std::max<std::int64_t>(most - most % multiple, 1);
  return round_up(ceil_div(size, ceil_div(size, most)), multiple);
}

Axis in_steps(Axis axis, std::int64_t step) {
  axis.size = ceil_div(axis.size, step);
  for (std::int64_t& stride : axis.strides) stride *= step;
  return axis;
}

std::int64_t total_size(const std::vector<Axis>& axes) {
  std::int64_t total = 1;
  for (const Axis& axis : axes) total *= axis.size;
  return total;
}

}  // namespace

Tiling::Tiling(const Plan& plan, const TileLimits& limits) {
  std::span<const Axis> outer = plan.axes;
  const auto aligning = [&] { return limits.alignment / std::gcd(limits.alignment, group_size); };
  while (!outer.empty()) {
    const Axis& axis = outer.back();
    std::int64_t widest = limits.widest;
    if (!axis.is_reduced()) {
      const auto rows_wanted = std::min(nearest_reduced_size(outer), limits.preferred_height);
      widest = std::min(widest, limits.capacity / rows_wanted);
    }
    const bool fits = axis.size > 0 && axis.size <= widest / group_size;
    if (!fits && axis.is_reduced()) break;
    outer = outer.first(outer.size() - 1);
    if (!fits) {
      groups = axis;
      breadth = piece_size(axis.size, widest / group_size, aligning());
      break;
    }
    group_size *= axis.size;
  }
  const auto whole = std::span(plan.axes).subspan(outer.size() + (groups.size > 1 ? 1 : 0));
  inner.assign(whole.begin(), whole.end());

  for (const Axis& axis : outer) (axis.is_reduced() ? tile_axes : task_axes).push_back(axis);
  if (!tile_axes.empty()) {
    rows = tile_axes.back();
    const std::int64_t pitch = rows_are_adjacent() ? width() : round_up(width(), limits.alignment);
    const std::int64_t tallest = std::max(limits.capacity / pitch, limits.least_height);
    height = piece_size(rows.size, tallest, rows_are_adjacent() ? aligning() : 1);
    tile_axes.back() = in_steps(rows, height);
  }
  if (groups.size > 1) task_axes.push_back(in_steps(groups, breadth));
  tasks = total_size(task_axes);
  tiles = total_size(tile_axes);
}

std::vector<FoldShape> Tiling::folds_to(Array array) const {
  std::vector<FoldShape> folds;
  FoldShape shape{.width = group_size};
  for (const Axis& axis : inner) {
    shape.count = axis.size;
    shape.width /= axis.size;
    if (axis.strides[array] == 0) {
      folds.push_back(shape);
    } else {
      shape.groups *= axis.size;
    }
  }
  return folds;
}

std::int64_t Tiling::group_size_in(Array array) const {
  std::int64_t size = 1;
  for (const Axis& axis : inner) size *= axis.strides[array] == 0 ? 1 : axis.size;
  return size;
}

}  // namespace tarn::reduce
