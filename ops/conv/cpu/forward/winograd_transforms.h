#pragma once

// Winograd's minimal filtering for 3x3 kernels. A tile of t x t outputs is a sum, over the input
// channels, of products at (t + 2) x (t + 2) *points*. Vectors run across channels.

#include <cstdint>

#include "core/prefetch.h"
#include "ops/conv/cpu/forward/method.h"

namespace tarn::cpu {

constexpr std::int64_t tile_side(Algorithm algorithm) {
  return algorithm == Algorithm::winograd4 ? 4 : 2;
}
constexpr std::int64_t points_of(Algorithm algorithm) {
  return (tile_side(algorithm) + 2) * (tile_side(algorithm) + 2);
}

/// Floats between the points' arrays, which keep them out of each other's sets of the cache.
inline constexpr std::int64_t point_gap = line_floats;

/// Transformed weights are [block of filters][point][panel][depth][filter].
struct FilterBlocks {
  static constexpr std::int64_t most_filters = 64;

  /// An even number of nearly equal ones, so that two threads have whole blocks.
  std::int64_t count() const {
    if (filters <= most_filters) return 1;
    return std::min(2 * ceil_div(filters, 2 * most_filters), ceil_div(filters, panel_width));
  }
  Span filters_of(std::int64_t block) const {
    return part_of(filters, count(), block, panel_width);
  }
  std::int64_t point_step(std::int64_t block) const {
    return round_up(filters_of(block).size, panel_width) * depth + point_gap;
  }
  /// Where the first point of a panel of the block is.
  std::int64_t offset(std::int64_t block, std::int64_t first_filter) const {
    const std::int64_t begin = filters_of(block).begin;
    return points * (begin * depth + block * point_gap) + (first_filter - begin) * depth;
  }
  std::int64_t size() const {
    return points * (round_up(filters, panel_width) * depth + count() * point_gap);
  }

  std::int64_t filters;
  std::int64_t depth;
  std::int64_t points;
  std::int64_t panel_width;
};

/// The part of a tile that lies inside the output.
struct OutputTile {
  float* y = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// In cells.
  std::int64_t row_step = 0;
  std::int64_t cell_step = 0;
  std::int64_t channels = 0;
  Epilogue epilogue{};
};

struct WinogradTransforms {
  /// From the address of each input cell under a tile, with at least a vector of channels.
  void (*input)(const float* const* cells, std::int64_t channels, float* points,
                std::int64_t point_step);
  /// From nine rows of `count` filters, which is a multiple of the lanes.
  void (*weights)(const float* taps, std::int64_t count, float* points, std::int64_t point_step);
  /// It reads `points` in whole vectors.
  void (*output)(const float* points, std::int64_t point_step, const OutputTile& tile);
};

/// For the active instruction set, so call it in the prepare phase.
WinogradTransforms winograd_transforms(Algorithm algorithm);

}  // namespace tarn::cpu
