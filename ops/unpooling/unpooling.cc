// The MaxUnpool operator and its backward operator: attributes, inference, layouts, gradient.

#include "tarn/ops/unpooling.h"

#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "ops/add_request.h"
#include "ops/families.h"
#include "ops/pooling/plan.h"
#include "ops/require_like.h"
#include "ops/unpooling/cpu/kernels.h"
#include "ops/unpooling/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"

namespace tarn {
namespace unpooling {
namespace {

void check_options(const UnpoolOptions& options, bool has_shape_input, const Layout& layout) {
  // The lists are those of a pooling, which checks them even if it knows no size.
  const Shape any = Shape::of_unknown_rank().with_layout(layout);
  if (!options.output_size.empty())
    pooling::output_shape({.output_size = options.output_size}, any);
  if (!options.kernel.empty()) {
    pooling::output_shape({.kernel = options.kernel,
                           .stride = options.stride,
                           .dilation = options.dilation,
                           .pad = options.pad,
                           .pad_begin = options.pad_begin,
                           .pad_end = options.pad_end},
                          any);
  }
  if (has_shape_input && !options.output_size.empty()) {
    fail("takes either output_size {} or an output shape as an input", options.output_size);
  }
  if (!has_shape_input && options.output_size.empty() && options.kernel.empty()) {
    fail("needs a kernel, an output_size or an output shape as a third input");
  }
}

/// The smallest size that the windows would pool to `in`.
std::int64_t unpooled_size(const UnpoolOptions& options, int axis, std::int64_t in) {
  const auto given = [&](const Dims& list, __int128 fallback) {
    return list.empty() ? fallback : list[axis];
  };
  const __int128 pad = given(options.pad, 0);
  const __int128 extent = (options.kernel[axis] - 1) * given(options.dilation, 1) + 1;
  const __int128 size = (in - 1) * given(options.stride, 1) + extent -
                        given(options.pad_begin, pad) - given(options.pad_end, pad);
  if (size < 1 || size > std::numeric_limits<std::int64_t>::max()) {
    fail("kernel {}, stride {} and the pads give spatial axis {} of size {} an output size of {}",
         options.kernel, options.stride, axis, in, size);
  }
  return static_cast<std::int64_t>(size);
}

/// The spatial sizes in the third input; empty until its value is known.
Dims sizes_from_input(const InferContext& context, const Shape& values) {
  const int rank = values.layout().spatial_rank() + 2;
  const ValueType& type = context.inputs[shape_input];
  if (type.dtype != DType::int64 || !type.shape.may_equal({rank})) {
    fail("the output shape must be {} int64 numbers, but is {}", rank, type);
  }
  if (!context.value(shape_input).defined()) return {};
  const Dims shape(context.value(shape_input).to_vector<std::int64_t>());
  const Dims sizes = shape.slice(2, rank);
  const bool keeps_planes =
      !values.is_known() ||
      shape.slice(0, 2) == values.layout().logical_shape(values.sizes()).slice(0, 2);
  if (!keeps_planes || std::ranges::min(sizes) < 1) {
    fail("the output shape {} needs the N and C of the values {}, and spatial sizes of at least 1",
         shape, values);
  }
  return sizes;
}

/// Checks the indices against the values, and gives the values' shape with its layout.
Shape checked_values(const InferContext& context, Input values) {
  const Shape& shape = context.shape(values);
  const Layout& option = context.options<UnpoolOptions>().layout;
  const bool is_open = !shape.has_rank() && option.empty();
  Shape named = is_open ? shape : shape.with_layout(pooling::layout_of(option, shape));
  require_like("the indices", context.inputs[indices_input], {named, DType::int64});
  return named;
}

std::vector<Shape> infer_shape(const InferContext& context) {
  const auto& options = context.options<UnpoolOptions>();
  Shape shape = checked_values(context, data_input);
  if (!shape.has_rank()) return {shape};
  const int rank = shape.layout().spatial_rank();
  const bool has_shape_input = context.inputs.size() > shape_input;
  check_options(options, has_shape_input, shape.layout());

  const Dims given = has_shape_input ? sizes_from_input(context, shape) : options.output_size;
  const int first = pooling::first_spatial_axis(shape.layout());
  for (int axis = 0; axis < rank; ++axis) {
    Dim& dim = shape[first + axis];
    if (!given.empty()) {
      dim = given[axis];
    } else {
      dim = dim.is_known() && !has_shape_input ? unpooled_size(options, axis, dim.size()) : Dim();
    }
  }
  const bool names_no_layout = options.layout.empty() && context.shape(data_input).layout().empty();
  return {names_no_layout ? shape.with_layout({}) : shape};
}

std::vector<Shape> infer_backward_shape(const InferContext& context) {
  Shape unpooled = checked_values(context, shape_input);
  if (unpooled.has_rank()) {
    const int first = pooling::first_spatial_axis(unpooled.layout());
    for (int axis = 0; axis < unpooled.layout().spatial_rank(); ++axis) unpooled[first + axis] = {};
  }
  require_like("the output's gradient", context.inputs[data_input],
               {unpooled, context.dtype(shape_input)});
  return {context.shape(shape_input)};
}

/// Indices are logical, so only their places move. An output shape is logical too, and stays.
std::vector<Arranged> follow_data(const LayoutContext& context) {
  const AxisOrder& order = context.present(data_input).order;
  UnpoolOptions options = context.options<UnpoolOptions>();
  if (!options.layout.empty() || order.layout().empty()) return {};
  options.layout = order.layout();
  return context.throughout(order, options);
}

std::vector<Symbol> gradient(const GradientContext& context) {
  return {call_op("MaxUnpoolBackward", context.options<UnpoolOptions>(), context.dy(),
                  context.input(indices_input), context.input(data_input))};
}

Op& add_op(Registry& registry, const char* name, const char* summary, Direction direction) {
  return registry.add(name, summary)
      .options<UnpoolOptions>({{"kernel", &UnpoolOptions::kernel},
                               {"stride", &UnpoolOptions::stride},
                               {"dilation", &UnpoolOptions::dilation},
                               {"pad", &UnpoolOptions::pad},
                               {"pad_begin", &UnpoolOptions::pad_begin},
                               {"pad_end", &UnpoolOptions::pad_end},
                               {"output_size", &UnpoolOptions::output_size},
                               {"layout", &UnpoolOptions::layout}})
      .set<FAcceptsBlocked>(true)
      .set<FCorrectLayout>(follow_data)
      .set<FCompute<Cpu>>(adding_through_scratch(
          [direction](const KernelSpec& spec) { return cpu::prepare(spec, direction); }));
}

}  // namespace
}  // namespace unpooling

void register_unpooling(Registry& registry) {
  using namespace unpooling;
  add_op(registry, "MaxUnpool", "Puts values where their indices say, among zeros",
         Direction::forward)
      .inputs(2, 3)
      .dtypes(registry.at("Pooling").dtypes())
      .set<FInferShape>(infer_shape)
      .set<FValueInputs>({shape_input})
      .set<FGradient>(gradient);

  add_op(registry, "MaxUnpoolBackward", "The gradient of MaxUnpool, from (dy, indices, values)",
         Direction::backward)
      .inputs(3)
      .dtypes(floating_dtypes)
      .set<FInferShape>(infer_backward_shape)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector<int>{shape_input}; });
}

}  // namespace tarn
