#include "ops/unpooling/plan.h"

#include "core/fail.h"
#include "ops/pooling/plan.h"
#include "tarn/ops/unpooling.h"

namespace tarn::unpooling {
namespace {

bool are_in_order(const pooling::ChannelMap& map) {
  std::int64_t positions = 1;
  for (int i = 3; i >= 0; --i) {
    const auto [size, batch_step, channel_step] = map.parts[i];
    if (size > 1 && batch_step * map.channels + channel_step != positions) return false;
    positions *= size;
  }
  return positions == map.batch * map.channels;
}

}  // namespace

Geometry make_geometry(const KernelSpec& spec, Direction direction) {
  const bool is_forward = direction == Direction::forward;
  const TensorType& values = spec.inputs[is_forward ? data_input : shape_input];
  const Dims& unpooled = is_forward ? spec.outputs[0].shape : spec.inputs[data_input].shape;
  const Layout layout =
      pooling::layout_of(spec.options<UnpoolOptions>().layout, Shape(values.shape, values.layout));
  const int first = pooling::first_spatial_axis(layout);
  const int end = first + layout.spatial_rank();
  const pooling::ChannelMap channel_map = pooling::make_channel_map(layout, values.shape);
  return {.outer = values.shape.slice(0, first).product(),
          .inner = values.shape.slice(end, layout.rank()).product(),
          .in_cells = values.shape.slice(first, end).product(),
          .out_cells = unpooled.slice(first, end).product(),
          .channel_map = channel_map,
          .planes_are_in_order = are_in_order(channel_map)};
}

std::function<std::string(std::int64_t)> explain_bad_index(const Geometry& geometry) {
  return [count = geometry.index_count()](std::int64_t index) {
    return fmt::format("index {} is out of range for an output of {} elements", index, count);
  };
}

}  // namespace tarn::unpooling
