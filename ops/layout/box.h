#pragma once

// A strided copy as every device sees it: a few boxes of bytes, each with constant strides on both
// sides, cut into tiles.

#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/core/dims.h"

namespace tarn::layout {

/// Strides are in bytes.
struct Extent {
  std::int64_t size = 1;
  std::int64_t from_stride = 0;
  std::int64_t to_stride = 0;
};

/// Between which of a kernel's tensors the bytes go.
struct Route {
  static constexpr int no_input = -1;

  int input = 0;
  int output = 0;
  /// Every element becomes the input's only one, or zero if there is no input.
  bool is_fill = false;

  static Route zeros() { return {.input = no_input, .is_fill = true}; }
};

/// The axes of a box that tiles span. Seen this way, a box is a stack of matrices to transpose.
enum TileAxis : int {
  cell,    ///< bytes that are together on both sides: at least an element
  across,  ///< the next axis in the destination
  down,    ///< the next of the others in the source
  deep,    ///< any other, so that small matrices still fill a tile
  tile_rank,
};

/// Where a tile starts, and its size along each TileAxis.
struct Tile {
  std::int64_t from_offset;
  std::int64_t to_offset;
  int size[tile_rank];
};

struct Box {
  /// Each axis of a tensor takes two where it is repeated, and a cell has one.
  static constexpr int most_axes = 2 * max_rank + 1;

  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
  Extent axes[most_axes];
  int rank = tile_rank;
  Route route;
  int element_bytes = 1;
  int tile_size[tile_rank] = {1, 1, 1, 1};
  /// How many tiles there are along each axis, and in all.
  std::int64_t tiles[most_axes] = {};
  std::int64_t tile_count = 1;

  std::int64_t bytes() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < rank; ++axis) count *= axes[axis].size;
    return count;
  }

  /// Whether the cells of a column are together in the source, and those of a row in the
  /// destination.
  TARN_HOST_DEVICE bool is_transpose() const {
    return axes[down].from_stride == axes[cell].size && axes[across].to_stride == axes[cell].size;
  }

  Tile tile(std::int64_t index) const {
    Tile found{from_offset, to_offset, {}};
    const auto enter = [&](int axis, std::int64_t step) {
      if (tiles[axis] == 1) return std::int64_t{0};
      const std::int64_t first = index % tiles[axis] * step;
      index /= tiles[axis];
      found.from_offset += first * axes[axis].from_stride;
      found.to_offset += first * axes[axis].to_stride;
      return first;
    };
    for (int axis = 0; axis < tile_rank; ++axis) {
      const std::int64_t left = axes[axis].size - enter(axis, tile_size[axis]);
      found.size[axis] = static_cast<int>(min_of<std::int64_t>(left, tile_size[axis]));
    }
    for (int axis = tile_rank; axis < rank; ++axis) enter(axis, 1);
    return found;
  }
};

}  // namespace tarn::layout
