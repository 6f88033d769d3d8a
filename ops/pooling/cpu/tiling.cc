#include "ops/pooling/cpu/tiling.h"

#include <algorithm>
#include <cstdlib>

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

std::int64_t knob(const char* name, std::int64_t fallback) {
  const char* text = std::getenv(name);
  return text ? std::atoll(text) : fallback;
}

/// The cells that a segment of this many target cells spans, on its larger side.
std::int64_t footprint(const Strategy& strategy, std::size_t axis, std::int64_t length) {
  const AxisMap& map = strategy.maps[axis];
  const Axis& windows = map.axis();
  std::int64_t source = 0;
  if (windows.adaptive) {
    source = length * map.source_size() / map.target_size() + 1;
  } else if (strategy.is_forward()) {
    source = (length - 1) * windows.stride + windows.extent();
  } else {
    source = (length + windows.extent() - 1) / windows.stride;
  }
  return std::max(std::min(source, map.source_size()), length);
}

/// Neighbouring tiles both compute the cells that their windows share. Segments must be long enough
/// for that to be a small part, unless the first stage folds the axis straight from the tensor.
std::int64_t shortest_segment(const Strategy& strategy, std::size_t axis) {
  const AxisMap& map = strategy.maps[axis];
  if (strategy.has(Kind::scatter)) return map.target_size();
  const Stage& first = strategy.stages.front();
  const bool is_free = (first.kind == Kind::fold || first.kind == Kind::group) && first.axes[axis];
  const Axis& windows = map.axis();
  const std::int64_t shared = is_free || windows.adaptive ? 0 : windows.extent() - windows.stride;
  const std::int64_t cells =
      knob("HALO", 4) * std::min(shared, map.source_size() + map.target_size());
  std::int64_t length = strategy.is_forward() ? ceil_div(cells, windows.stride) : cells;
  if (axis == width_axis) {
    // Short rows would spend their time starting and stopping.
    constexpr std::int64_t shortest_row = 256;
    constexpr std::int64_t fewest_pixels = 8;
    const bool is_along_row = strategy.task.geometry.inner < 8 && !strategy.has(Kind::transpose);
    length = std::max(length, is_along_row ? shortest_row : fewest_pixels);
  }
  return std::clamp<std::int64_t>(length, 1, map.target_size());
}

Extent shortest_segments(const Strategy& strategy) {
  Extent lengths{1, 1, 1, 1, 1};
  for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
    lengths[axis] = shortest_segment(strategy, axis);
  }
  lengths[inner_axis] = std::min<std::int64_t>(knob("CHAN", 64), strategy.task.geometry.inner);
  if (strategy.has(Kind::transpose) || strategy.has(Kind::scatter)) {
    // These work across rows, or across planes, so they need several.
    const std::int64_t wanted = strategy.has(Kind::transpose)       ? 16
                                : strategy.task.geometry.inner == 1 ? 8
                                                                    : 1;
    std::int64_t rows = 1;
    for (const std::size_t axis : {height_axis, depth_axis, outer_axis}) {
      if (strategy.has(Kind::scatter) && axis != outer_axis) continue;
      const AxisMap& map = strategy.maps[axis];
      const std::int64_t spread =
          strategy.is_forward() ? 1 : ceil_div(map.target_size(), map.source_size());
      lengths[axis] = std::clamp(ceil_div(wanted, rows) * spread, lengths[axis], map.target_size());
      rows *= ceil_div(lengths[axis], spread);
    }
  }
  return lengths;
}

}  // namespace

AxisCut::AxisCut(const AxisMap& map, std::int64_t length)
    : size_(map.target_size()), length_(length), count_(ceil_div(size_, length)) {
  const auto is_alike = [&](std::int64_t index) {
    return target(index).size() == length_ && map.is_interior(target(index));
  };
  alike_ = {0, count_};
  while (alike_.begin < alike_.end && !is_alike(alike_.begin)) ++alike_.begin;
  while (alike_.begin < alike_.end && !is_alike(alike_.end - 1)) --alike_.end;
}

std::array<AxisCut, tile_rank> cut_into_tiles(const Strategy& strategy) {
  const auto lane_bytes = static_cast<std::int64_t>(size_of(strategy.lane));
  const std::int64_t budget = (knob("TILE", 64) << 10) / lane_bytes;
  const std::int64_t outer_cache = (knob("L2", 128) << 10) / lane_bytes;

  Extent lengths;
  std::ranges::transform(strategy.maps, lengths.begin(), &AxisMap::target_size);
  // Takes the longest segments that let the tile fit, and evens them out.
  const auto shrink = [&](std::size_t axis, std::int64_t shortest, std::int64_t room) {
    for (std::size_t other = 0; other < tile_rank; ++other) {
      if (other != axis) room /= footprint(strategy, other, lengths[other]);
    }
    if (footprint(strategy, axis, lengths[axis]) <= room) return;
    std::int64_t fits = std::min(shortest, lengths[axis]);
    for (std::int64_t too_long = lengths[axis]; too_long - fits > 1;) {
      const std::int64_t middle = fits + (too_long - fits) / 2;
      (footprint(strategy, axis, middle) <= room ? fits : too_long) = middle;
    }
    const std::int64_t size = strategy.maps[axis].target_size();
    const std::int64_t multiple = axis == inner_axis ? 16 : strategy.maps[axis].period();
    lengths[axis] = std::min(round_up(ceil_div(size, ceil_div(size, fits)), multiple), size);
  };

  const Extent shortest = shortest_segments(strategy);
  if (std::ranges::any_of(strategy.maps, [](const AxisMap& map) { return map.overlap() > 1; }) &&
      lengths[inner_axis] > knob("CAP", 100000))
    lengths[inner_axis] = round_up<std::int64_t>(
        ceil_div(lengths[inner_axis], ceil_div(lengths[inner_axis], knob("CAP", 100000))), 16);
  for (std::size_t axis = 0; axis < inner_axis; ++axis) shrink(axis, shortest[axis], budget);
  // Cutting the channels makes the tensor's rows short, so it is left for tiles that are far too
  // large.
  shrink(inner_axis, shortest[inner_axis], outer_cache);
  shrink(inner_axis, 16, 2 * outer_cache);

  std::array<AxisCut, tile_rank> cuts;
  for (std::size_t axis = 0; axis < tile_rank; ++axis)
    cuts[axis] = {strategy.maps[axis], lengths[axis]};
  return cuts;
}

}  // namespace tarn::pooling::cpu
