#include "ops/reduce/axes.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"
#include "ops/reduce/plan.h"

namespace tarn::reduce {
namespace {

bool takes_every_axis(const ReduceOptions& options) {
  return options.axes.empty() && !options.noop_with_empty_axes;
}

void check_axes_input(const ReduceOptions& options, const ValueType& axes) {
  if (!options.axes.empty())
    fail("has axes both as the attribute {} and as an input", options.axes);
  if ((axes.dtype != DType::int64 && axes.dtype != DType::int32) || axes.shape.rank() > 1) {
    fail("axes must be a list of int64 or int32, but are {}", axes);
  }
}

}  // namespace

ReduceOptions with_axes(ReduceOptions options, const Tensor& axes) {
  for (std::int64_t i = 0; i < axes.size(); ++i) {
    options.axes.push_back(axes.dtype() == DType::int64 ? axes.data<std::int64_t>()[i]
                                                        : axes.data<std::int32_t>()[i]);
  }
  return options;
}

std::optional<ReduceOptions> with_given_axes(const InferContext& context, int index) {
  const auto& options = context.options<ReduceOptions>();
  if (index >= context.input_count()) return options;
  check_axes_input(options, context.inputs.data()[index]);
  const Tensor& axes = context.value(index);
  if (axes.defined()) return with_axes(options, axes.to(Device::cpu()));
  if (context.shape(index) == Shape{0}) return options;
  return std::nullopt;
}

AxisSet reduced_axes(const ReduceOptions& options, const Shape& input) {
  const AxisSet all = AxisSet().set() >> (max_rank - input.rank());
  if (options.axes.empty()) return takes_every_axis(options) ? all : AxisSet();
  AxisSet listed;
  for (const std::int64_t given : options.axes) {
    const int axis = resolve_axis(given, input);
    if (listed[axis]) fail("axes {} name axis {} of shape {} twice", options.axes, axis, input);
    listed.set(axis);
  }
  return options.exclude ? all & ~listed : listed;
}

Shape reduced_shape(const ReduceOptions& options, const Shape& input) {
  if (!input.has_rank()) return takes_every_axis(options) && !options.keepdims ? Shape() : input;
  const AxisSet reduced = reduced_axes(options, input);
  std::vector<Dim> dims;
  dims.reserve(input.dims().size());
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis]) {
      dims.push_back(input[axis]);
    } else if (options.keepdims) {
      dims.emplace_back(1);
    }
  }
  const bool keeps_rank = dims.size() == input.dims().size();
  return Shape(std::move(dims), keeps_rank ? input.layout() : Layout());
}

Shape reduced_shape_before_axes(const ReduceOptions& options, const Shape& input,
                                const Shape& axes) {
  if (!input.has_rank()) return input;
  if (options.keepdims) {
    std::vector<Dim> dims = input.dims();
    std::ranges::replace_if(dims, [](const Dim& dim) { return dim.size() != 1; }, Dim());
    return Shape(std::move(dims), input.layout());
  }
  if (!axes.is_known()) return Shape::of_unknown_rank();
  const std::int64_t listed = axes.sizes().product();
  if (listed > input.rank()) fail("{} axes are too many for shape {}", listed, input);
  const std::int64_t rank = options.exclude ? listed : input.rank() - listed;
  return Shape(std::vector<Dim>(static_cast<std::size_t>(rank)));
}

std::vector<Arranged> reduce_in_layout(Reduction reduction, const LayoutContext& context) {
  const auto& [memory, order] = context.present(0);
  if (order.is_plain()) return {};
  const std::vector<Symbol>& inputs = context.node().inputs;
  ReduceOptions options = context.options<ReduceOptions>();
  if (inputs.size() > 1) options = with_axes(options, inputs[1].node().constant);
  const AxisSet reduced = reduced_axes(options, inputs[0].shape());
  Dims gone;
  Dims kept;
  options.axes = {};
  for (int position = 0; position < order.rank(); ++position) {
    const int axis = order[position];
    if (reduced[axis]) {
      gone.push_back(axis);
      options.axes.push_back(position);
    } else {
      const auto gone_before = (reduced << (max_rank - axis)).count();
      kept.push_back(axis - static_cast<int>(gone_before));
    }
  }
  // A position counts over the reduced axes in their order.
  if (finds_position(reduction) && !std::ranges::is_sorted(gone)) return {};
  options.exclude = false;
  options.noop_with_empty_axes = gone.empty();
  return {{make_node(*context.node().op, options, {memory}),
           options.keepdims ? order : AxisOrder(kept)}};
}

}  // namespace tarn::reduce
