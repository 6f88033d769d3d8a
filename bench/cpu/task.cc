#include "bench/cpu/task.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ops/pooling/plan.h"
#include "tarn/graph/attributes.h"

namespace tarn::bench {
namespace {

constexpr std::int64_t block = 16;

TensorType input_type(const Pooling& pooling, DType dtype) {
  const int rank = pooling.shape.size() - 2;
  Layout layout = Layout::channels_first(rank);
  if (pooling.channels == Channels::last) layout = Layout::channels_last(rank);
  if (pooling.channels == Channels::blocked)
    layout = fmt::format("{}{}c", to_string(layout), block);
  return {layout.memory_shape(pooling.shape), dtype, layout.sized_for(pooling.shape)};
}

std::string sizes(const Dims& dims) { return fmt::to_string(fmt::join(dims, "x")); }

/// Nothing for an empty list, and one value if all are the same.
std::string labelled(const char* label, const Dims& values) {
  if (values.empty()) return {};
  const bool uniform = std::ranges::count(values, values[0]) == values.size();
  return label + sizes(uniform ? values.slice(0, 1) : values);
}

std::string describe_pooling(const Pooling& pooling) {
  const PoolOptions& options = pooling.options;
  std::string text = TextCodec<PoolType>::print(options.type) + " " + sizes(pooling.shape) +
                     labelled(" k", options.kernel) + labelled(" s", options.stride) +
                     labelled(" d", options.dilation) + labelled(" p", options.pad) +
                     labelled(" p", options.pad_begin) + labelled("/", options.pad_end) +
                     labelled(" to ", options.output_size);
  if (options.global) text += " global";
  if (options.convention != PoolConvention::valid) {
    text += " " + TextCodec<PoolConvention>::print(options.convention);
  }
  return options.count_include_pad ? text : text + " pads uncounted";
}

}  // namespace

PlainPooling::PlainPooling(const Pooling& pooling) : input(pooling.shape) {
  if (pooling.channels == Channels::blocked) {
    input[0] *= ceil_div(input[1], block);
    input[1] = block;
  }
  output = input.slice(0, 2);
  const auto geometry = pooling::make_geometry(pooling.options, {pooling.shape});
  for (const pooling::Axis& axis : std::span(geometry.axes).last(pooling.shape.size() - 2)) {
    const std::int64_t reach = axis.origin(axis.out - 1) + axis.extent() - axis.in;
    output.push_back(axis.out);
    kernel.push_back(axis.kernel);
    stride.push_back(axis.stride);
    dilation.push_back(axis.dilation);
    pad_begin.push_back(axis.pad_begin);
    pad_end.push_back(axis.pad_end);
    overhang.push_back(std::max<std::int64_t>(reach - axis.pad_end, 0));
    adaptive |= axis.adaptive;
    has_empty_window |= axis.window(0).taps() == 0 || axis.window(axis.out - 1).taps() == 0;
  }
}

std::vector<TensorType> operand_types(const Task& task) {
  if (const auto* pooling = std::get_if<Pooling>(&task.operation)) {
    return {input_type(*pooling, task.dtype)};
  }
  if (const auto* reduction = std::get_if<Reduce>(&task.operation)) {
    return {{reduction->shape, task.dtype}};
  }
  const auto& broadcast = std::get<Broadcast>(task.operation);
  return {{broadcast.lhs, task.dtype}, {broadcast.rhs, task.dtype}};
}

std::vector<int> differentiated_operands(const Operation& operation) {
  const auto* broadcast = std::get_if<Broadcast>(&operation);
  if (broadcast == nullptr) return {0};
  const std::int64_t size = result_shape(*broadcast).product();
  const bool adds = broadcast->op == "add";
  if ((adds || broadcast->op == "sub") && broadcast->lhs.product() == size) return {1};
  if (adds && broadcast->rhs.product() == size) return {0};
  return {0, 1};
}

Dims result_shape(const Broadcast& broadcast) {
  Dims result = Dims::filled(std::max(broadcast.lhs.size(), broadcast.rhs.size()), 1);
  for (const Dims& shape : {broadcast.lhs, broadcast.rhs}) {
    std::int64_t* aligned = result.end() - shape.size();
    std::transform(shape.begin(), shape.end(), aligned, aligned, std::ranges::max);
  }
  return result;
}

std::string to_string(Pass pass) {
  return std::array{"forward", "training", "backward"}[static_cast<std::size_t>(pass)];
}

std::string layout_name(const Operation& operation) {
  const auto* pooling = std::get_if<Pooling>(&operation);
  if (pooling == nullptr) return {};
  return std::array{"first", "last", "16c"}[static_cast<std::size_t>(pooling->channels)];
}

std::string describe(const Operation& operation) {
  if (const auto* pooling = std::get_if<Pooling>(&operation)) return describe_pooling(*pooling);
  if (const auto* reduction = std::get_if<Reduce>(&operation)) {
    return fmt::format("{} {} axes {}", reduction->op, sizes(reduction->shape),
                       fmt::join(reduction->axes, ","));
  }
  const auto& broadcast = std::get<Broadcast>(operation);
  return fmt::format("{} {}, {}", broadcast.op, sizes(broadcast.lhs), sizes(broadcast.rhs));
}

}  // namespace tarn::bench
