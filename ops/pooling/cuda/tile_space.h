#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "ops/pooling/cuda/tiling.h"

namespace tarn::pooling::gpu {

/// Sizes along [group, depth, height, width, column].
using Box = std::array<std::int64_t, tile_rank>;

std::int64_t product(const Box& box, int first = 0, int last = tile_rank);

/// Bounds on the sources of target `t`: from `(t * scale + begin) / divisor` up to
/// `(t * scale + end) / divisor`, both rounded down.
struct Reach {
  std::int64_t scale;
  std::int64_t begin;
  std::int64_t end;
  std::int64_t divisor;
};

/// A problem in packs, and what a tile of it would take. A tile is named by its box of targets.
struct TileSpace {
  TileSpace(const Geometry& problem, const Footprint& rule);

  /// The tile that moves the least memory. Empty if not even one target fits.
  std::optional<Box> best_tile(int multiprocessors) const;

  bool is_forward() const { return footprint.direction == Direction::forward; }
  Box sources_of(Box targets) const;
  /// Warps stage whole batches, because a branch would make the loads of a batch wait in turn.
  std::int64_t staged_items(const Box& sources) const;
  /// The two buffers that the sweeps take turns to read.
  std::array<std::int64_t, 2> buffer_bytes(const Box& targets) const;
  /// How many neighbouring targets a thread takes in the sweep along a spatial axis.
  int strip_length(int spatial) const;

  const Geometry& geometry;
  Footprint footprint;
  bool lanes_adjoin;
  bool lanes_over_groups;
  Box source_sizes{};
  Box target_sizes{};
  std::array<Reach, 3> reaches{};
  /// The spatial axes, in the order of their sweeps.
  std::array<int, 3> swept{};
  int sweep_count = 0;

 private:
  void choose_sweeps();
  bool fits(const Box& targets, std::int64_t item_limit) const;
  double traffic(const Box& box, const Box& sizes) const;
  double cost(const Box& targets) const;
  std::int64_t next_extent(int axis, std::int64_t extent) const;
  Box grown(Box box, int axes, std::int64_t item_limit) const;
};

}  // namespace tarn::pooling::gpu
