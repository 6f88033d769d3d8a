#pragma once

// Where unpooling's values go, for the kernels of every device.

#include <cstdint>

#include "ops/pooling/geometry.h"

namespace tarn::unpooling {

/// The index of an empty window, which is skipped.
inline constexpr std::int64_t no_index = -1;

/// The values and their indices are [outer, in_cells, inner], and the output is
/// [outer, out_cells, inner]. A position is `outer_index * inner + inner_index`.
struct Geometry {
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  std::int64_t in_cells = 1;
  std::int64_t out_cells = 1;
  pooling::ChannelMap channel_map;
  /// Whether every position is its own plane, as in most layouts.
  bool planes_are_in_order = false;

  TARN_HOST_DEVICE std::int64_t input_size() const { return outer * in_cells * inner; }
  TARN_HOST_DEVICE std::int64_t output_size() const { return outer * out_cells * inner; }
  TARN_HOST_DEVICE std::int64_t plane_count() const {
    return channel_map.batch * channel_map.channels;
  }
  TARN_HOST_DEVICE std::int64_t index_count() const { return plane_count() * out_cells; }
  TARN_HOST_DEVICE bool is_in_range(std::int64_t index) const {
    return index >= 0 && index < index_count();
  }

  /// `n * channels + c`, or -1 in a tail.
  TARN_HOST_DEVICE std::int64_t plane(std::int64_t position) const {
    return planes_are_in_order ? position : channel_map.plane(position);
  }

  /// Where a plane starts in a tensor that has `cells` in each.
  TARN_HOST_DEVICE std::int64_t start_of(std::int64_t plane, std::int64_t cells) const {
    const std::int64_t position = planes_are_in_order ? plane : position_of(plane);
    return position / inner * cells * inner + position % inner;
  }

  /// The element of the output that an index in range names.
  TARN_HOST_DEVICE std::int64_t target(std::int64_t index) const {
    return start_of(index / out_cells, out_cells) + index % out_cells * inner;
  }

 private:
  TARN_HOST_DEVICE std::int64_t position_of(std::int64_t plane) const {
    const std::int64_t n = plane / channel_map.channels;
    const std::int64_t c = plane % channel_map.channels;
    std::int64_t position = 0;
    for (const pooling::ChannelMap::Part& part : channel_map.parts) {
      if (part.size == 1) continue;
      const std::int64_t steps = part.batch_step > 0 ? n / part.batch_step : c / part.channel_step;
      position = position * part.size + steps % part.size;
    }
    return position;
  }
};

}  // namespace tarn::unpooling
