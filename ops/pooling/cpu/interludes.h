#pragma once

// The steps that cannot be done a vector at a time, because each element has its own address or its
// own case.

#include "ops/pooling/cpu/pass.h"

namespace tarn::pooling::cpu {

/// Turns ranks into the int64 indices of `max`.
Interlude index_writer(const Strategy& strategy);
/// Adds each output's gradient to the cell that its maximum came from.
Interlude gradient_scatterer(const Strategy& strategy, const Program& program, const Tile& tile);
/// Redoes the results of Lp that left the lanes' range, scaling each window by its largest value.
Interlude lp_rescuer(const Strategy& strategy);

/// Calls `visit(index)` for every index of an extent, in row-major order.
template <class Visit>
void for_each_index(const Extent& extent, const Visit& visit) {
  Extent i;
  for (i[0] = 0; i[0] < extent[0]; ++i[0]) {
    for (i[1] = 0; i[1] < extent[1]; ++i[1]) {
      for (i[2] = 0; i[2] < extent[2]; ++i[2]) {
        for (i[3] = 0; i[3] < extent[3]; ++i[3]) {
          for (i[4] = 0; i[4] < extent[4]; ++i[4]) visit(i);
        }
      }
    }
  }
}

template <class T>
T& element_at(const View& view, const Bases& bases, const Extent& index) {
  std::int64_t offset = view.offset;
  for (std::size_t axis = 0; axis < tile_rank; ++axis) offset += index[axis] * view.stride[axis];
  return *reinterpret_cast<T*>(bases[view.memory] + offset);
}

}  // namespace tarn::pooling::cpu
