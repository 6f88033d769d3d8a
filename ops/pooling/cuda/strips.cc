#include "ops/pooling/cuda/strips.h"

#include <algorithm>

namespace tarn::pooling::gpu {
namespace {

using tarn::gpu::Divider;

/// Every window has a tap in the input, and no cell is cropped.
bool is_regular(const Axis& axis) {
  return !axis.adaptive && axis.dilation == 1 && axis.pad_end >= 0 && axis.window(0).taps() > 0 &&
         axis.window(axis.out - 1).taps() > 0;
}

/// Whether loading a source once for each window over it costs less than staging a tile.
bool has_small_windows(const Geometry& geometry, const StripShape& shape, bool is_packed) {
  constexpr int most_loads = 9;
  std::int64_t loads = 1;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = geometry.axes[i];
    if (i != 1 || !shape.is_upright())
      loads *= std::min(ceil_div(axis.kernel, axis.stride), axis.out);
  }
  if (shape.direction == Direction::backward)
    return loads <= most_loads && geometry.choice_bytes() == 1;
  // Forward, a thread waits for its taps in turn. Unless its lanes are packed, a warp also relies
  // on the cache to keep the rest of a wide window until its turn comes.
  constexpr int most_taps = 32;
  constexpr int widest_unpacked = 4;
  return loads <= most_loads && geometry.window_taps() <= most_taps &&
         (is_packed || geometry.axes[2].kernel <= widest_unpacked);
}

std::int64_t planes_of_a_thread(const StripShape& shape, bool is_packed) {
  return (is_packed ? 1 : strip_lanes) * (shape.is_upright() ? 1 : shape.targets);
}

bool suits(const StripShape& shape, const Geometry& geometry, bool is_packed) {
  const Axis& height = geometry.axes[1];
  const bool has_its_windows = height.kernel == shape.kernel && height.stride == shape.stride;
  if (shape.is_upright() && !has_its_windows) return false;
  return geometry.outer >= planes_of_a_thread(shape, is_packed) &&
         has_small_windows(geometry, shape, is_packed);
}

StripPlan describe(const Geometry& geometry, std::size_t shape_index, bool is_packed) {
  const StripShape& shape = strip_shapes[shape_index];
  const std::int64_t planes = planes_of_a_thread(shape, is_packed);
  StripPlan plan{};
  plan.shape_index = shape_index;
  plan.is_packed = is_packed;
  plan.last_outer = static_cast<int>(geometry.outer - planes);
  plan.source_plane = plan.target_plane = static_cast<unsigned>(geometry.inner);
  plan.extents[column_axis] = Divider<int>(geometry.inner / (is_packed ? strip_lanes : 1));
  plan.threads =
      static_cast<int>(ceil_div(geometry.outer, planes)) * plan.extents[column_axis].divisor();
  unsigned digit_weight = 1;
  for (int i = 2; i >= 0; --i) {
    const BasicAxis<int> axis = geometry.axes[i].as<int>();
    plan.axes[i] = {.sources = source_count(shape.direction, axis),
                    .targets = target_count(shape.direction, axis),
                    .pad = axis.pad_begin,
                    .kernel = Divider<int>(axis.kernel),
                    .stride = Divider<int>(axis.stride),
                    .source_stride = plan.source_plane,
                    .target_stride = plan.target_plane,
                    .digit_weight = digit_weight,
                    .counted_begin = geometry.count_include_pad ? -axis.pad_begin : 0,
                    .counted_end = axis.in + (geometry.count_include_pad ? axis.pad_end : 0)};
    plan.source_plane *= plan.axes[i].sources;
    plan.target_plane *= plan.axes[i].targets;
    digit_weight *= axis.kernel;

    int extent = plan.axes[i].targets;
    if (i == 1 && shape.is_upright()) {
      const int lead = shape.direction == Direction::forward ? 0 : axis.pad_begin % axis.stride;
      extent = ceil_div(extent + lead, shape.targets);
    }
    plan.extents[first_spatial + i] = Divider<int>(extent);
    plan.threads *= extent;
  }
  return plan;
}

}  // namespace

std::optional<StripPlan> plan_strips(const Geometry& geometry, Direction direction,
                                     bool is_aligned) {
  if (!fits_32_bits(geometry) || !std::ranges::all_of(geometry.axes, is_regular)) {
    return std::nullopt;
  }
  const bool is_packed = is_aligned && geometry.inner % strip_lanes == 0;
  for (std::size_t i = 0; i < std::size(strip_shapes); ++i) {
    const StripShape& shape = strip_shapes[i];
    if (shape.direction == direction && suits(shape, geometry, is_packed)) {
      return describe(geometry, i, is_packed);
    }
  }
  return std::nullopt;
}

}  // namespace tarn::pooling::gpu
