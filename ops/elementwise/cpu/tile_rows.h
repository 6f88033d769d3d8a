#pragma once

// A tile as a microkernel sees it: the three innermost axes are its columns, rows and planes.

#include "ops/elementwise/cpu/rows.h"
#include "ops/elementwise/plan.h"

namespace tarn::elementwise::cpu {

/// The counts alone.
inline Rows rows_of(const Plan& plan, const Tiling& tiling, const Tile& tile) {
  if (tiling.axis == 0) return {.columns = tile.steps()};
  const std::int64_t rows_in_plane = tiling.axis == 2 ? plan.axes[1].size : 1;
  return {.columns = plan.axes[0].size,
          .rows = tile.steps() * rows_in_plane,
          .rows_in_plane = rows_in_plane};
}

/// `data` is where the tile starts in the operand.
inline RowInput row_input(const Plan& plan, const Tiling& tiling, int operand, const void* data) {
  const Axis& row = plan.axes[1];
  RowInput input{.data = data, .repeats = plan.axes[0].strides[operand] == 0};
  if (tiling.axis > 0) input.row_stride = row.strides[operand];
  if (tiling.axis == 2) {
    input.plane_skip = plan.axes[2].strides[operand] - row.size * row.strides[operand];
  }
  return input;
}

}  // namespace tarn::elementwise::cpu
