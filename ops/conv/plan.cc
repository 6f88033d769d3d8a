#include "ops/conv/plan.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/pooling/plan.h"

namespace tarn::conv_plan {
namespace {

PoolOptions as_pooling(const ConvOptions& options, const Dims& kernel) {
  return {.type = PoolType::sum,
          .kernel = kernel,
          .stride = options.stride,
          .dilation = options.dilation,
          .pad = options.pad,
          .pad_begin = options.pad_begin,
          .pad_end = options.pad_end,
          .convention = options.convention,
          .layout = options.layout};
}

Shape with_rank(const Shape& shape, int rank) {
  return shape.has_rank() ? shape : Shape(std::vector<Dim>(static_cast<std::size_t>(rank)));
}

void check_channels(std::int64_t groups, const Shape& x, const Dim& x_channels,
                    const Shape& weights) {
  for (const Dim& channels : {x_channels, weights[0]}) {
    if (channels.is_known() && channels.size() % groups != 0) {
      fail(
          "groups {} must divide the channels of the input {} and the first axis of the weights {}",
          groups, x, weights);
    }
  }
  if (x_channels.is_known() && weights[1].is_known() &&
      x_channels.size() / groups != weights[1].size()) {
    fail("the input {} has {} channel(s) in each of {} group(s), but the weights {} are for {}", x,
         x_channels.size() / groups, groups, weights, weights[1]);
  }
}

/// Empty if it is not known yet.
Dims kernel_of(const ConvOptions& options, const Shape& weights) {
  const Shape spatial(std::vector(weights.dims().begin() + 2, weights.dims().end()));
  if (options.kernel.empty()) return spatial.is_known() ? spatial.sizes() : Dims();
  if (!spatial.may_equal(options.kernel)) {
    fail("kernel {} does not match the weights {}", options.kernel, weights);
  }
  return options.kernel;
}

Shape output_shape(const ConvOptions& options, const Shape& x, const Shape& weights) {
  const int channel_axis = layout_of(options, x).axis_of('C');
  check_channels(options.groups, x, x[channel_axis], weights);
  const Dims kernel = kernel_of(options, weights);
  Shape output = kernel.empty() ? with_rank(Shape::of_unknown_rank(), x.rank())
                                : pooling::output_shape(as_pooling(options, kernel), x);
  output[0] = x[0];
  output[channel_axis] = weights[0];
  return output.with_layout(options.layout.empty() ? x.layout() : options.layout);
}

}  // namespace

Layout layout_of(const ConvOptions& options, const Shape& x) {
  const Layout layout = pooling::layout_of(options.layout, x);
  const int rank = layout.spatial_rank();
  if (layout != Layout::channels_first(rank) && layout != Layout::channels_last(rank)) {
    fail("the input must be channels-first or channels-last, not {}; convert with to_layout",
         layout);
  }
  return layout;
}

std::optional<OperandShapes> checked_operands(std::span<const ValueType> operands,
                                              std::int64_t groups) {
  if (groups < 1) fail("groups must be at least 1, but is {}", groups);
  for (const ValueType& other : operands) {
    if (other.dtype != operands[0].dtype) {
      fail("the input is {}, but a weight or bias is {}", operands[0], other);
    }
  }
  if (!operands[0].shape.has_rank() && !operands[1].shape.has_rank()) return std::nullopt;
  const int rank = std::max(operands[0].shape.rank(), operands[1].shape.rank());
  const Shape x = with_rank(operands[0].shape, rank);
  const Shape weights = with_rank(operands[1].shape, rank);
  if (rank < 3 || rank > 5 || weights.rank() != x.rank()) {
    fail("needs an input and weights with the same 1 to 3 spatial axes, but got {} and {}", x,
         weights);
  }
  if (!weights.layout().empty() && weights.layout() != Layout::channels_first(rank - 2)) {
    fail("the weights must be channels-first, not {}; convert with to_layout", weights);
  }
  return OperandShapes{x, weights};
}

void check_bias(std::span<const ValueType> operands, const Dim& channels) {
  if (operands.size() > 2 && !operands[2].shape.may_equal({channels})) {
    fail("the weights {} need a bias of shape ({}), but got {}", operands[1].shape, channels,
         operands[2].shape);
  }
}

ValueType output_type(const ConvOptions& options, std::span<const ValueType> operands) {
  const std::optional<OperandShapes> shapes = checked_operands(operands, options.groups);
  if (!shapes) return operands[0];
  check_bias(operands, shapes->weights[0]);
  return {output_shape(options, shapes->x, shapes->weights), operands[0].dtype};
}

Plan make_plan(const ConvOptions& options, const TensorType& x, const Dims& weights) {
  const pooling::Geometry windows =
      pooling::make_geometry(as_pooling(options, weights.slice(2, weights.size())), x);
  return {.dtype = x.dtype,
          .batch = x.shape[0],
          .groups = options.groups,
          .in_channels = weights[1],
          .out_channels = weights[0] / options.groups,
          .axes = {windows.axes[0], windows.axes[1], windows.axes[2]},
          .channels_last = layout_of(options, Shape(x.shape, x.layout)).axis_of('C') != 1};
}

Plan make_plan(Pass pass, const KernelSpec& spec) {
  const auto operands = spec.inputs.subspan(pass == Pass::forward ? 0 : 1);
  Plan plan = make_plan(spec.options<ConvOptions>(), operands[0], operands[1].shape);
  if (pass == Pass::forward && has_no_terms(spec)) {
    // Only the bias is left. The other sizes of an empty tensor may be far too large to loop over.
    plan.in_channels = 0;
    for (pooling::Axis& axis : plan.axes) axis = {.in = axis.out, .out = axis.out};
  }
  return plan;
}

bool has_no_terms(const KernelSpec& spec) {
  return spec.inputs[0].size() == 0 || spec.inputs[1].size() == 0;
}

}  // namespace tarn::conv_plan
