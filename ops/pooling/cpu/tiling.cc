#include "ops/pooling/cpu/tiling.h"

#include <algorithm>

#include <numeric>

namespace tarn::pooling::cpu {
namespace {

using Kind = Stage::Kind;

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

std::int64_t footprint(const Strategy& strategy, const Extent& lengths) {
  std::int64_t cells = 1;
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    cells *= footprint(strategy, axis, lengths[axis]);
  }
  return cells;
}

/// The input cells under both of two neighbouring tiles, whose work is done twice. That is free for
/// an axis that the first stage folds straight from the tensor.
std::int64_t shared_cells(const Strategy& strategy, std::size_t axis) {
  const Stage& first = strategy.stages.front();
  if (first.is_direct() && first.axes[axis]) return 0;
  const Axis& windows = strategy.maps[axis].axis();
  if (windows.adaptive) return 0;
  return std::min(windows.extent() - windows.stride, windows.in + windows.out);
}

/// Segments of `times` the shared cells.
std::int64_t shortest_segment(const Strategy& strategy, std::size_t axis, std::int64_t times) {
  const AxisMap& map = strategy.maps[axis];
  const std::int64_t cells = times * shared_cells(strategy, axis);
  std::int64_t length = strategy.is_forward() ? ceil_div(cells, map.axis().stride) : cells;
  // Short rows would spend their time starting and stopping.
  const std::int64_t shortest_row = 64 * times;
  constexpr std::int64_t fewest_pixels = 8;
  constexpr std::int64_t far_apart = 64;
  if (axis == width_axis && map.axis().stride <= far_apart) {
    const bool is_along_row = strategy.task.geometry.inner < 8 && !strategy.has(Kind::transpose);
    length = std::max(length, is_along_row ? shortest_row : fewest_pixels);
  }
  return std::clamp<std::int64_t>(length, 1, map.target_size());
}

/// The smallest tile that wastes little work. Past `largest_plane` cells, it saves memory instead.
Extent shortest_segments(const Strategy& strategy) {
  constexpr std::int64_t largest_plane = 1 << 19;
  Extent lengths{1, 1, 1, 1, std::min(channel_multiple, strategy.task.geometry.inner)};
  for (const std::int64_t times : {4, 2, 1}) {
    for (std::size_t axis = depth_axis; axis <= width_axis; ++axis) {
      lengths[axis] = shortest_segment(strategy, axis, times);
    }
    if (footprint(strategy, lengths) <= largest_plane) break;
  }
  if (!strategy.has(Kind::transpose)) return lengths;
  // Its vectors run across rows, so a tile needs several.
  const std::int64_t wanted_rows =
      std::clamp<std::int64_t>(largest_plane / footprint(strategy, lengths), 1, 16);
  std::int64_t rows = 1;
  for (const std::size_t axis : {height_axis, depth_axis, outer_axis}) {
    const AxisMap& map = strategy.maps[axis];
    const std::int64_t spread =
        strategy.is_forward() ? 1 : ceil_div(map.target_size(), map.source_size());
    lengths[axis] =
        std::clamp(ceil_div(wanted_rows, rows) * spread, lengths[axis], map.target_size());
    rows *= ceil_div(lengths[axis], spread);
  }
  return lengths;
}

Extent whole_target(const Strategy& strategy) {
  Extent lengths;
  std::ranges::transform(strategy.maps, lengths.begin(), &AxisMap::target_size);
  return lengths;
}

/// The elements of a tile that is large enough for its calls to cost little, and stays in cache.
std::int64_t cache_room(const Strategy& strategy) {
  constexpr std::int64_t tile_bytes = 64 << 10;
  return tile_bytes / static_cast<std::int64_t>(size_of(strategy.lane));
}

/// A widened copy should stay in the first cache, and a small problem should still have a few tiles
/// for the threads to share.
std::int64_t tile_room(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  const std::int64_t most = cache_room(strategy);
  const std::int64_t share = std::max(geometry.input_size(), geometry.output_size()) / 8;
  return std::clamp(share, most / 4,
                    strategy.has(Kind::widen) && strategy.is_forward() ? most / 3 : most);
}

/// Takes the longest segments along an axis that let the tile fit, and evens them out.
void shrink(const Strategy& strategy, Extent& lengths, std::size_t axis, std::int64_t shortest,
            std::int64_t room) {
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
  const std::int64_t multiple =
      axis == inner_axis ? channel_multiple : strategy.maps[axis].period();
  lengths[axis] = std::min(round_up(ceil_div(size, ceil_div(size, fits)), multiple), size);
}

Extent tile_lengths(const Strategy& strategy) {
  const std::int64_t room = tile_room(strategy);
  const Extent shortest = shortest_segments(strategy);
  Extent lengths = whole_target(strategy);
  for (std::size_t axis = 0; axis < inner_axis; ++axis) {
    shrink(strategy, lengths, axis, shortest[axis], room);
  }
  // Cutting the channels makes the tensor's rows short, so it is for tiles that are far too large.
  shrink(strategy, lengths, inner_axis, 4 * channel_multiple, 3 * cache_room(strategy));
  shrink(strategy, lengths, inner_axis, channel_multiple, 5 * cache_room(strategy));
  return lengths;
}

/// A scatter cuts only the outermost spatial axis, into bands. It cuts the channels to give each
/// thread some, or to keep a band in the scratch small. No cut changes the order of a cell's sum.
Extent scatter_lengths(const Strategy& strategy, int threads) {
  const Geometry& geometry = strategy.task.geometry;
  Extent lengths = whole_target(strategy);
  const bool has_few_planes = geometry.outer < 4 * threads;
  const std::int64_t planes_at_once = geometry.inner < 8 && !has_few_planes ? 4 : 1;
  shrink(strategy, lengths, outer_axis, planes_at_once, tile_room(strategy));
  if (lengths[outer_axis] > planes_at_once) {
    lengths[outer_axis] -= lengths[outer_axis] % planes_at_once;
  }

  const std::size_t band_axis = lengths[depth_axis] > 1    ? depth_axis
                                : lengths[height_axis] > 1 ? height_axis
                                                           : width_axis;
  const AxisMap& band = strategy.maps[band_axis];
  // A pad can put a window across every cut, even if no windows overlap.
  const std::int64_t across = band.axis().pad_begin % band.period() == 0
                                  ? 0
                                  : 4 * std::min(band.period(), band.axis().extent());
  shrink(strategy, lengths, band_axis, std::max(shortest_segment(strategy, band_axis, 8), across),
         2 * cache_room(strategy));

  const std::int64_t tiles = geometry.outer * ceil_div(band.target_size(), lengths[band_axis]);
  const std::int64_t parts =
      tiles < 4 * threads ? threads / std::gcd<std::int64_t>(tiles, threads) : 1;
  // Threads must not share a cache line of every cell.
  if (geometry.inner % channel_multiple == 0) {
    lengths[inner_axis] = round_up(ceil_div(geometry.inner, parts), channel_multiple);
  } else if (parts > 1) {
    lengths[band_axis] =
        std::min(round_up(ceil_div(lengths[band_axis], parts), band.period()), lengths[band_axis]);
  }
  if (strategy.has(Kind::narrow)) {
    shrink(strategy, lengths, inner_axis, channel_multiple, 4 * cache_room(strategy));
  }
  return lengths;
}

/// A strip takes a while to start, so a slide wants bands of many rows.
Extent slide_lengths(const Strategy& strategy) {
  const Geometry& geometry = strategy.task.geometry;
  Extent lengths = whole_target(strategy);
  const std::int64_t room = tile_room(strategy);
  shrink(strategy, lengths, outer_axis, 1, room);
  shrink(strategy, lengths, depth_axis, 1, room);
  const std::int64_t all_rows =
      geometry.outer * strategy.maps[depth_axis].target_size() * lengths[height_axis];
  // A small problem should still have a few for the threads to share.
  const std::int64_t rows_each =
      std::max(all_rows / 8, std::min<std::int64_t>(ceil_div<std::int64_t>(all_rows, 2), 7));
  // The band must stay in the second cache, beside the next one or its own copies.
  const bool shares_cache = strategy.is_beyond_cache() || strategy.stages.size() > 1;
  const std::int64_t band_room = (shares_cache ? 4 : 8) * cache_room(strategy);
  shrink(strategy, lengths, height_axis, std::min<std::int64_t>(rows_each, 16), room);
  shrink(strategy, lengths, height_axis, std::min<std::int64_t>(rows_each, 4), band_room);
  // This also keeps the places along a row within the 32 bits of a lane.
  shrink(strategy, lengths, width_axis, 8, 12 * cache_room(strategy));
  return lengths;
}

}  // namespace

AxisCut::AxisCut(const AxisMap& map, std::int64_t length)
    : size_(map.target_size()), length_(length), count_(ceil_div(size_, length)) {
  // The last segment may be short, and is then like no other.
  const std::int64_t whole = size_ / length_;
  const Cells reaching = map.targets_with_sources();
  const std::int64_t before = std::min(reaching.begin / length_, whole);
  const std::int64_t after = std::clamp(ceil_div(reaching.end, length_), before, whole);
  Cells interior{before, after};
  while (interior.size() > 0 && !map.is_interior(target(interior.begin))) ++interior.begin;
  while (interior.size() > 0 && !map.is_interior(target(interior.end - 1))) --interior.end;
  alike_ = {{{0, before}, interior, {after, whole}}};
}

std::int64_t AxisCut::kind(std::int64_t index) const {
  std::int64_t kind = index;
  for (const Cells& run : alike_) {
    kind -= std::max<std::int64_t>(std::min(index, run.end - 1) - run.begin, 0);
  }
  return kind;
}

std::int64_t AxisCut::example(std::int64_t kind) const {
  std::int64_t index = kind;
  for (const Cells& run : alike_) {
    index += index > run.begin ? std::max<std::int64_t>(run.size() - 1, 0) : 0;
  }
  return index;
}

Cuts cut_into_tiles(const Strategy& strategy, int threads) {
  const Extent lengths = strategy.has(Kind::scatter) ? scatter_lengths(strategy, threads)
                         : strategy.has(Kind::slide) ? slide_lengths(strategy)
                                                     : tile_lengths(strategy);
  Cuts cuts;
  for (std::size_t axis = 0; axis < tile_rank; ++axis) {
    cuts[axis] = {strategy.maps[axis], lengths[axis]};
  }
  return cuts;
}

}  // namespace tarn::pooling::cpu
