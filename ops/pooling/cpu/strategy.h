#pragma once

// How a pooling is computed: as a chain of stages that a tile goes through while it is in cache.
// Windows are boxes, so each spatial axis can be reduced on its own.

#include <array>
#include <bit>
#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/pooling/cpu/axis_map.h"
#include "ops/pooling/cpu/program.h"
#include "ops/pooling/geometry.h"
#include "tarn/core/request.h"

namespace tarn::pooling::cpu {

/// Global pooling takes several planes of up to this many cells at once, with vectors across them.
inline constexpr std::int64_t small_plane = 256;

using AxisSet = std::bitset<tile_rank>;

struct Stage {
  enum class Kind : std::uint8_t {
    // Along `axes`, with vectors across the axes inside them:
    fold,  ///< tap by tap; with no axes, a copy
    scan,  ///< by prefixes and suffixes, for wide or uneven windows
    // Along the width when nothing is inside it:
    shift,      ///< vectors along padded rows, split into phases by the stride
    group,      ///< for windows that tile the row; it folds the other `axes` in the same pass
    transpose,  ///< fold or scan, with vectors across rows
    splat,      ///< the gradient of one window over the whole row
    // Along all axes:
    slide,    ///< for small square windows, with the rows that they share in registers
    spread,   ///< the gradient of windows that tile the input, with vectors across channels
    scatter,  ///< the gradient of max, output by output
    // Element by element:
    widen,
    narrow,
    lp_before,
    lp_after,
    stream,
  };

  Kind kind = Kind::fold;
  AxisSet axes{};
  /// Whether it also divides as `avg` does.
  bool divides = false;

  /// The outermost of `axes`, of which a scan or a transpose has just one.
  std::size_t first_axis() const { return std::countr_zero(axes.to_ulong()); }

  /// Whether it goes from its input to its output with nothing stored in between.
  bool is_direct() const {
    return kind == Kind::fold || kind == Kind::group || kind == Kind::spread || kind == Kind::slide;
  }
};

/// What a kernel is asked for.
struct Task {
  Geometry geometry;
  Direction direction = Direction::forward;
  Request request = Request::write;
  bool writes_indices = false;
  bool writes_workspace = false;
  /// How many lanes at the end of each image's last block of channels are to be zero.
  std::int64_t tail_lanes = 0;

  bool records_choices() const { return writes_indices || writes_workspace; }
};

struct Strategy {
  explicit Strategy(const Task& given);

  bool is_forward() const { return task.direction == Direction::forward; }
  bool is(PoolType type) const { return task.geometry.type == type; }
  bool reads_choices() const { return is(PoolType::max) && !is_forward(); }
  bool has(Stage::Kind kind) const;
  /// Whether an axis is better scanned than folded.
  bool scans(std::size_t axis) const;
  /// Roughly the work, as the bytes that a copy of the same duration would read.
  std::int64_t traffic() const;
  /// Whether the tensors together may be more than the last cache holds.
  bool is_beyond_cache() const { return moves_more_than(16 << 20); }
  bool moves_more_than(std::int64_t bytes) const;
  /// For the profiler.
  std::string name() const;

  /// Its geometry has the same elements, but may have merged or moved axes.
  Task task;
  std::array<AxisMap, tile_rank> maps;
  /// What one tap further along an axis takes off a rank.
  Extent rank_weights{};
  /// The type that sums and comparisons are done in.
  DType lane = DType::float32;
  std::vector<Stage> stages;
};

}  // namespace tarn::pooling::cpu
