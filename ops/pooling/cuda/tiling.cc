#include "ops/pooling/cuda/tiling.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <utility>

#include "core/cuda/launch.h"

namespace tarn::pooling::gpu {
namespace {

using Box = std::array<std::int64_t, tile_rank>;

/// Leaves room for the sums of a few such values in an int.
constexpr std::int64_t longest_axis = std::int64_t{1} << 28;
constexpr std::int64_t most_elements = std::numeric_limits<int>::max();
/// Keeps offsets in a tile within TileSpan and ShortDivider.
constexpr std::int64_t most_items = 8192;

std::int64_t product(const Box& box, int first = 0, int last = tile_rank) {
  return std::accumulate(box.begin() + first, box.begin() + last, std::int64_t{1},
                         std::multiplies());
}

/// Bounds on the sources of target `t`: from `(t * scale + begin) / divisor` up to
/// `(t * scale + end) / divisor`, both rounded down.
struct Reach {
  std::int64_t scale;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t divisor;

  static Reach of(Direction direction, const Axis& axis) {
    const std::int64_t sources = source_count(direction, axis);
    const std::int64_t targets = target_count(direction, axis);
    if (axis.adaptive) return {sources, 0, sources + targets - 1, targets};
    if (direction == Direction::forward) {
      return {axis.stride, -axis.pad_begin, axis.extent() - axis.pad_begin, 1};
    }
    const std::int64_t end = axis.pad_begin + axis.stride;
    return {1, end - axis.extent(), end, axis.stride};
  }

  /// The most sources that a tile of this many targets has.
  std::int64_t sources(std::int64_t targets) const {
    const std::int64_t last_end = (targets - 1) * scale + end;
    const bool tiles_are_alike = targets * scale % divisor == 0;
    return tiles_are_alike ? floor_div(last_end, divisor) - floor_div(begin, divisor)
                           : ceil_div(last_end - begin, divisor);
  }
};

bool fits_32_bits(const Geometry& geometry, int lanes) {
  const auto is_short = [](const Axis& axis) {
    const std::int64_t longest = std::max(
        {axis.in, axis.out, axis.extent(), axis.stride, axis.pad_begin, std::abs(axis.pad_end)});
    return axis.in > 0 && longest < longest_axis &&
           axis.out * (axis.adaptive ? axis.in : axis.stride) < longest_axis;
  };
  const std::int64_t largest = std::max(geometry.input_size(), geometry.output_size());
  const std::int64_t slab = largest / std::max(geometry.outer, geometry.inner);
  const std::int64_t most_taps = geometry.type == PoolType::max ? 0xFFFF : most_elements;
  return std::ranges::all_of(geometry.axes, is_short) && geometry.window_taps() <= most_taps &&
         largest + lanes * slab <= most_elements;
}

class Planner {
 public:
  Planner(const Geometry& geometry, const Footprint& footprint)
      : geometry_(geometry), footprint_(footprint) {
    choose_lanes();
    for (int i = 0; i < 3; ++i) {
      const Axis& axis = geometry.axes[i];
      reaches_[i] = Reach::of(footprint.direction, axis);
      source_sizes_[first_spatial + i] = source_count(footprint.direction, axis);
      target_sizes_[first_spatial + i] = target_count(footprint.direction, axis);
    }
    choose_sweeps();
  }

  std::optional<Tiling> plan(int multiprocessors) {
    Box box{1, 1, 1, 1, 1};
    if (!fits(box, tarn::gpu::most_shared_bytes, most_items)) return std::nullopt;
    // A small problem gets small tiles, so that every multiprocessor has some.
    const std::int64_t items = std::max(product(source_sizes_), product(target_sizes_));
    const std::int64_t item_limit =
        std::clamp<std::int64_t>(items / (3 * multiprocessors), 256, 4096);
    while (grow(box, 32 * 1024, item_limit)) {
    }
    describe(box);
    return tiling_;
  }

 private:
  bool is_forward() const { return footprint_.direction == Direction::forward; }

  void choose_lanes() {
    const std::int64_t lanes = footprint_.lanes;
    const std::int64_t outer = geometry_.outer;
    const std::int64_t inner = geometry_.inner;
    tiling_.lanes_adjoin = inner % lanes == 0;
    tiling_.lanes_over_groups =
        !tiling_.lanes_adjoin && round_up(outer, lanes) * inner <= outer * round_up(inner, lanes);
    const int axis = tiling_.lanes_over_groups ? group_axis : column_axis;
    source_sizes_ = {outer, 1, 1, 1, inner};
    tiling_.lane_limit = static_cast<int>(source_sizes_[axis]);
    source_sizes_[axis] = ceil_div(source_sizes_[axis], lanes);
    tiling_.lane_step = tiling_.lanes_adjoin ? 0 : static_cast<int>(source_sizes_[axis]);
    target_sizes_ = source_sizes_;
  }

  /// The first maximum in row-major order is found by taking the last axis first. The gradient
  /// goes the same way back.
  void choose_sweeps() {
    for (int i = 0; i < 3; ++i) {
      const int spatial = is_forward() ? 2 - i : i;
      const Axis& axis = geometry_.axes[spatial];
      const bool changes_nothing = axis.kernel == 1 && axis.stride == 1 && axis.in == axis.out &&
                                   axis.pad_begin == 0 && axis.pad_end == 0;
      const bool is_last_chance = i == 2 && tiling_.sweep_count == 0;
      if (!changes_nothing || is_last_chance) swept_[tiling_.sweep_count++] = spatial;
    }
  }

  Box sources_of(Box box) const {
    for (int i = 0; i < 3; ++i) {
      std::int64_t& extent = box[first_spatial + i];
      extent = std::clamp<std::int64_t>(reaches_[i].sources(extent), 1,
                                        source_sizes_[first_spatial + i]);
    }
    return box;
  }

  /// Warps stage whole batches, because a branch would make the loads of a batch wait in turn.
  std::int64_t staged_items(const Box& sources) const {
    return round_up<std::int64_t>(product(sources),
                                  tarn::gpu::warp_size * footprint_.loads_in_flight);
  }

  /// The bytes of the two buffers that the sweeps take turns to read.
  std::array<std::int64_t, 2> buffer_bytes(const Box& targets) const {
    Box box = sources_of(targets);
    std::array<std::int64_t, 2> bytes{staged_items(box) * footprint_.staged_bytes, 0};
    for (int i = 1; i < tiling_.sweep_count; ++i) {
      const int axis = first_spatial + swept_[i - 1];
      box[axis] = targets[axis];
      bytes[i % 2] = std::max(bytes[i % 2], product(box) * footprint_.stored_bytes);
    }
    return {round_up<std::int64_t>(bytes[0], 16), round_up<std::int64_t>(bytes[1], 16)};
  }

  static std::int64_t table_entries(const Box& box) { return box[1] + box[2] + box[3]; }

  bool fits(const Box& targets, std::int64_t shared_limit, std::int64_t item_limit) const {
    const Box sources = sources_of(targets);
    if (std::max(product(sources), product(targets)) > item_limit) return false;
    const auto [first, second] = buffer_bytes(targets);
    const std::int64_t tables = table_entries(targets) * std::int64_t{sizeof(TileSpan)} +
                                table_entries(is_forward() ? targets : sources) * 4;
    return first + second + tables <= shared_limit;
  }

  /// The cost of moving a box, in packs. Short runs in memory waste a part of every access.
  double traffic(const Box& box, const Box& sizes) const {
    std::int64_t run = size_of(geometry_.dtype) * (tiling_.lanes_adjoin ? footprint_.lanes : 1);
    for (int axis = tile_rank - 1; axis >= 0; --axis) {
      run *= box[axis];
      if (box[axis] < sizes[axis]) break;
    }
    return static_cast<double>(product(box)) * (1 + run_cost / static_cast<double>(run));
  }

  double cost(const Box& targets) const {
    double tiles = 1;
    for (int axis = 0; axis < tile_rank; ++axis) {
      tiles *= static_cast<double>(ceil_div(target_sizes_[axis], targets[axis]));
    }
    return tiles * (traffic(sources_of(targets), source_sizes_) + traffic(targets, target_sizes_) +
                    static_cast<double>(table_entries(targets)) + 1);
  }

  /// The next larger extent that cuts an axis into even parts.
  std::int64_t next_extent(int axis, std::int64_t extent) const {
    const std::int64_t size = target_sizes_[axis];
    const std::int64_t tiles = ceil_div(size, extent);
    const std::int64_t next = ceil_div(size, std::max<std::int64_t>(tiles * 3 / 4, 1));
    // Backward, a multiple of the stride shares the fewest sources with its neighbours. Two packs
    // fill a sector of memory.
    const bool is_spatial = axis != group_axis && axis != column_axis;
    const std::int64_t unit = axis == column_axis ? 2
                              : is_spatial && !is_forward()
                                  ? geometry_.axes[axis - first_spatial].stride
                                  : 1;
    return std::min(std::max(next, extent + 1) < unit / 2
                        ? 2 * extent
                        : round_up(std::max(next, extent + 1), unit),
                    size);
  }

  /// Widens the box along the axis that saves the most for the room it takes.
  bool grow(Box& box, std::int64_t shared_limit, std::int64_t item_limit) const {
    const double present = cost(box);
    std::optional<Box> best;
    double best_gain = -std::numeric_limits<double>::infinity();
    for (int axis = tile_rank - 1; axis >= 0; --axis) {
      if (box[axis] == target_sizes_[axis]) continue;
      Box wider = box;
      wider[axis] = next_extent(axis, box[axis]);
      if (!fits(wider, shared_limit, item_limit)) continue;
      const double growth = static_cast<double>(wider[axis]) / static_cast<double>(box[axis]);
      const double gain = (present - cost(wider)) / (1 - 1 / growth);
      if (gain > best_gain) {
        best = wider;
        best_gain = gain;
      }
    }
    if (best) box = *best;
    return best.has_value();
  }

  Side describe_side(const Box& box, const Box& sizes) const {
    Side side{};
    std::int64_t stride = geometry_.inner;
    for (int axis = tile_rank - 1; axis >= 0; --axis) {
      side.sizes[axis] = static_cast<int>(sizes[axis]);
      side.box[axis] = ShortDivider(static_cast<int>(box[axis]));
      if (axis == column_axis) continue;
      side.strides[axis] = static_cast<unsigned>(stride);
      stride *= sizes[axis];
    }
    side.strides[column_axis] = tiling_.lanes_adjoin ? footprint_.lanes : 1;
    side.lane_stride = tiling_.lanes_adjoin        ? 1
                       : tiling_.lanes_over_groups ? static_cast<unsigned>(stride)
                                                   : side.sizes[column_axis];
    side.elements = static_cast<unsigned>(geometry_.outer * side.strides[group_axis]);
    side.box_items = static_cast<int>(product(box));
    return side;
  }

  void describe_axes(const Box& sources, const Box& targets) {
    auto weight = static_cast<unsigned>(geometry_.window_taps());
    for (int i = 0; i < 3; ++i) {
      const Axis& axis = geometry_.axes[i];
      weight /= static_cast<unsigned>(axis.kernel);
      tiling_.axes[i] = {.axis = axis.as<int>(),
                         .step = static_cast<int>(source_step(footprint_.direction, axis)),
                         .digit_weight = weight,
                         .scale = static_cast<int>(reaches_[i].scale),
                         .shift = static_cast<int>(reaches_[i].begin),
                         .divider = tarn::gpu::Divider<int>(reaches_[i].divisor),
                         .last_start = static_cast<int>(axis.in),
                         .width = 0,
                         .first_span = tiling_.span_count,
                         .first_count = tiling_.tap_count_count};
      tiling_.span_count += static_cast<int>(targets[first_spatial + i]);
      tiling_.tap_count_count +=
          static_cast<int>((is_forward() ? targets : sources)[first_spatial + i]);
    }
  }

  /// Odd, so that the strips of neighbouring threads start in different banks.
  int strip_length(const Axis& axis) const {
    if (!footprint_.shares_taps || axis.dilation > 1 || axis.adaptive) return 1;
    const std::int64_t overlap = axis.kernel / axis.stride;
    return overlap >= 20 ? 5 : overlap >= 5 ? 3 : 1;
  }

  /// Pools `box` along one axis.
  Sweep describe_sweep(int spatial, Box& box, const Box& targets) {
    const int axis = first_spatial + spatial;
    TileAxis& tile_axis = tiling_.axes[spatial];
    tile_axis.width = static_cast<int>(product(box, axis + 1));
    const auto lines = static_cast<int>(product(box, 0, axis));
    const auto sources = static_cast<int>(std::exchange(box[axis], targets[axis]));
    tile_axis.last_start = static_cast<int>(source_sizes_[axis]) - sources;
    const auto target_count = static_cast<int>(targets[axis]);
    const int strip = strip_length(geometry_.axes[spatial]);
    const int strips = ceil_div(target_count, strip);
    return {.line_sources = sources * tile_axis.width,
            .targets = target_count,
            .width = ShortDivider(tile_axis.width),
            .strip = strip,
            .strips = ShortDivider(strips),
            .threads = lines * strips * tile_axis.width,
            .source_items = lines * sources * tile_axis.width,
            .target_items = lines * target_count * tile_axis.width,
            .step = std::min(tile_axis.step, sources) * tile_axis.width,
            .first_span = tile_axis.first_span,
            .digit_weight = tile_axis.digit_weight,
            .digit_period = tile_axis.digit_weight * tile_axis.axis.kernel};
  }

  void describe(const Box& targets) {
    Box box = sources_of(targets);
    tiling_.source = describe_side(box, source_sizes_);
    tiling_.target = describe_side(targets, target_sizes_);
    tiling_.count_include_pad = geometry_.count_include_pad;
    describe_axes(box, targets);
    for (int i = 0; i < tiling_.sweep_count; ++i) {
      tiling_.sweeps[i] = describe_sweep(swept_[i], box, targets);
    }
    tiling_.sweeps[0].source_items = static_cast<int>(staged_items(sources_of(targets)));
    tiling_.blocks = 1;
    for (int axis = 0; axis < tile_rank; ++axis) {
      tiling_.tiles[axis] = tarn::gpu::Divider<int>(ceil_div(target_sizes_[axis], targets[axis]));
      tiling_.blocks *= tiling_.tiles[axis].divisor();
    }
    const int items = std::max(tiling_.source.box_items, tiling_.target.box_items);
    tiling_.block_size = std::min(round_up(items, tarn::gpu::warp_size), 256);
    const auto [first, second] = buffer_bytes(targets);
    tiling_.second_buffer = static_cast<unsigned>(first);
    tiling_.spans = static_cast<unsigned>(first + second);
    tiling_.tap_counts = tiling_.spans + tiling_.span_count * sizeof(TileSpan);
    tiling_.shared_bytes = tiling_.tap_counts + tiling_.tap_count_count * sizeof(int);
  }

  double run_cost = 48;
  const Geometry& geometry_;
  Footprint footprint_;
  Box source_sizes_{};
  Box target_sizes_{};
  std::array<Reach, 3> reaches_{};
  std::array<int, 3> swept_{};
  Tiling tiling_{};
};

}  // namespace

std::optional<Tiling> plan_tiles(const Geometry& geometry, const Footprint& footprint,
                                 int multiprocessors) {
  if (!fits_32_bits(geometry, footprint.lanes)) return std::nullopt;
  return Planner(geometry, footprint).plan(multiprocessors);
}

}  // namespace tarn::pooling::gpu
