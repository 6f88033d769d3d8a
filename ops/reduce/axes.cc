#include "ops/reduce/axes.h"

#include <algorithm>
#include <vector>

#include "core/fail.h"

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

int resolve_axis(std::int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail("axis {} is out of range for shape {}", axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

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

std::optional<int> moved_axis(int axis, const Shape& shape, const Layout& layout) {
  if (layout.is_blocked() || shape.layout().is_blocked() || layout.rank() != shape.rank()) {
    return std::nullopt;
  }
  const Layout present =
      shape.layout().empty() ? Layout::channels_first(layout.spatial_rank()) : shape.layout();
  return layout.axis_of(present[axis].letter);
}

std::optional<LayoutChoice> reduce_in_layout(const InferContext& context, const Layout& layout) {
  const Shape& input = context.shape(0);
  if (context.input_count() > 1 || input.rank() == 0) return std::nullopt;
  ReduceOptions options = context.options<ReduceOptions>();
  const AxisSet reduced = reduced_axes(options, input);
  Dims gone;
  Dims kept;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::optional<int> moved = moved_axis(axis, input, layout);
    if (!moved) return std::nullopt;
    (reduced[axis] ? gone : kept).push_back(*moved);
  }
  // A result of lower rank has no layout, so its axes must come out in the same order. So must the
  // reduced axes, by which argmax counts.
  const bool keeps_rank = options.keepdims || gone.empty();
  if (!keeps_rank && !std::ranges::is_sorted(kept)) return std::nullopt;
  if (!std::ranges::is_sorted(gone)) return std::nullopt;
  options.axes = gone;
  options.exclude = false;
  options.noop_with_empty_axes = gone.empty();
  return LayoutChoice{{layout}, {keeps_rank ? layout : Layout()}, options};
}

}  // namespace tarn::reduce
