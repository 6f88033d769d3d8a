#pragma once

#include <algorithm>
#include <cstdint>

#include "core/cuda/divider.h"
#include "ops/layout/box.h"

namespace tarn::layout::gpu {

/// A box that finds its tiles without dividing, which would cost a thread as much as its share of
/// the tile does.
struct DeviceBox : Box {
  explicit DeviceBox(const Box& box) : Box(box) {
    for (int axis = 0; axis < rank; ++axis) {
      tile_dividers[axis] = tarn::gpu::Divider<std::int64_t>(tiles[axis]);
    }
  }

  /// A block for each tile, and maybe some more.
  dim3 grid() const {
    const std::int64_t width = std::clamp<std::int64_t>(tile_count, 1, 1 << 30);
    return {static_cast<unsigned>(width),
            static_cast<unsigned>(max_of<std::int64_t>(ceil_div(tile_count, width), 1))};
  }

  /// It is empty for a block past the last tile.
  __device__ Tile own_tile() const {
    std::int64_t index = std::int64_t{blockIdx.y} * gridDim.x + blockIdx.x;
    Tile found{from_offset, to_offset, {}};
    if (index >= tile_count) return found;
    const auto enter = [&](int axis, int step) {
      if (tiles[axis] == 1) return std::int64_t{0};
      const auto [rest, along] = tile_dividers[axis].divide(index);
      index = rest;
      found.from_offset += along * step * axes[axis].from_stride;
      found.to_offset += along * step * axes[axis].to_stride;
      return along * step;
    };
#pragma unroll
    for (int axis = 0; axis < tile_rank; ++axis) {
      found.size[axis] = static_cast<int>(
          min_of<std::int64_t>(axes[axis].size - enter(axis, tile_size[axis]), tile_size[axis]));
    }
#pragma unroll 1
    for (int axis = tile_rank; axis < rank; ++axis) enter(axis, 1);
    return found;
  }

  tarn::gpu::Divider<std::int64_t> tile_dividers[most_axes];
};

}  // namespace tarn::layout::gpu
