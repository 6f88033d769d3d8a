// The Pooling operator and its two backward operators: attributes, inference, layouts, gradient.

#include "core/fail.h"
#include "ops/families.h"
#include "ops/pooling/cpu/kernels.h"
#include "ops/pooling/plan.h"
#include "ops/pooling/rules.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"

#include "tarn/graph/rewrite.h"
#include "tarn/ops/registry.h"

namespace tarn {

std::span<const std::string_view> enum_names(PoolType) {
  static constexpr std::string_view names[] = {"max", "avg", "sum", "lp"};
  return names;
}

std::span<const std::string_view> enum_names(PoolConvention) {
  static constexpr std::string_view names[] = {"valid", "full",       "ceil",
                                               "same",  "same_upper", "same_lower"};
  return names;
}

namespace pooling {
namespace {

constexpr std::array pooled_dtypes{DType::float32,  DType::float64, DType::float16,
                                   DType::bfloat16, DType::int8,    DType::uint8};

Shape workspace_shape(const PoolOptions& options, const ValueType& input, const Shape& output) {
  if (!input.shape.is_known()) return {Dim()};
  const int bytes = make_geometry(options, input.concrete()).choice_bytes();
  return {Dims{output.sizes().product(), bytes}.product()};
}

std::vector<Shape> infer_shapes(const InferContext& context) {
  const auto& options = context.options<PoolOptions>();
  const Shape output = output_shape(options, context.shape(0));
  if (options.type != PoolType::max) return {output};
  return {output, output, workspace_shape(options, context.inputs[0], output)};
}

std::vector<DType> infer_types(const InferContext& context) {
  const PoolType type = context.options<PoolOptions>().type;
  const DType dtype = context.dtype(0);
  if (type == PoolType::max) return {dtype, DType::int64, DType::uint8};
  if (type != PoolType::avg && !is_floating(dtype)) {
    fail("pool_type {} needs a floating-point input, but got {}", TextCodec<PoolType>::print(type),
         dtype);
  }
  return {dtype};
}

/// Checks `dy` against `x`, and gives the type of the forward pass's output.
ValueType checked_forward_output(const InferContext& context) {
  const ValueType& x = context.inputs[x_input];
  ValueType y{output_shape(context.options<PoolOptions>(), x.shape), x.dtype};
  if (x.shape.has_rank()) {
    y.shape = y.shape.with_layout(layout_of(context.options<PoolOptions>().layout, x.shape));
  }
  require_like("the output's gradient", context.inputs[dy_input], y);
  return y;
}

std::vector<Shape> infer_backward_shape(const InferContext& context) {
  const ValueType y = checked_forward_output(context);
  if (context.inputs.size() > saved_input) {
    require_like("the forward output", context.inputs[saved_input], y);
  } else if (context.options<PoolOptions>().type == PoolType::lp) {
    fail("pool_type lp needs the forward output as a third input");
  }
  return {context.shape(x_input)};
}

std::vector<Shape> infer_max_backward_shape(const InferContext& context) {
  const auto& options = context.options<PoolOptions>();
  if (options.type != PoolType::max) fail("only pool_type max has a workspace");
  const ValueType y = checked_forward_output(context);
  require_like("the workspace", context.inputs[saved_input],
               {workspace_shape(options, context.inputs[x_input], y.shape), DType::uint8});
  return {context.shape(x_input)};
}

std::vector<int> unread_backward_inputs(const Attributes& attributes) {
  const PoolType type = std::any_cast<const PoolOptions&>(attributes).type;
  if (type == PoolType::lp) return {};
  if (type == PoolType::max) return {saved_input};
  return {x_input, saved_input};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  const auto& options = context.options<PoolOptions>();
  const Symbol& x = context.input(0);
  if (options.type == PoolType::max) {
    return {
        call_op("MaxPoolingBackward", options, context.dy(), x, context.output(workspace_output))};
  }
  return {call_op("PoolingBackward", options, context.dy(), x, context.output())};
}

Op& add_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .options<PoolOptions>({{"pool_type", &PoolOptions::type},
                             {"kernel", &PoolOptions::kernel},
                             {"stride", &PoolOptions::stride},
                             {"dilation", &PoolOptions::dilation},
                             {"pad", &PoolOptions::pad},
                             {"pad_begin", &PoolOptions::pad_begin},
                             {"pad_end", &PoolOptions::pad_end},
                             {"pooling_convention", &PoolOptions::convention},
                             {"global_pool", &PoolOptions::global},
                             {"output_size", &PoolOptions::output_size},
                             {"count_include_pad", &PoolOptions::count_include_pad},
                             {"divisor_override", &PoolOptions::divisor_override},
                             {"p_value", &PoolOptions::p},
                             {"lp_signed", &PoolOptions::lp_signed},
                             {"layout", &PoolOptions::layout},
                             {"column_major_indices", &PoolOptions::column_major_indices}})
      .set<FAcceptsBlocked>(true);
}

}  // namespace
}  // namespace pooling

void register_pooling(Registry& registry) {
  using namespace pooling;
  add_op(registry, "Pooling", "Max, average, sum or Lp over windows of 1 to 3 spatial axes")
      .dtypes(pooled_dtypes)
      .set<FInferShape>(infer_shapes)
      .set<FInferType>(infer_types)
      .set<FSimplify>(fold_pad)
      .set<FWidens>({.unless = may_give_lowest})
      .set<FCorrectLayout>(follow_input(0))
      .set<FGradient>(gradient)
      .set<FCompute<Cpu>>(cpu::prepare_forward);

  add_op(registry, "PoolingBackward", "The gradient of Pooling, from (dy, x, y)")
      .inputs(2, 3)
      .dtypes(floating_dtypes)
      .set<FInferShape>(infer_backward_shape)
      .set<FShapeOnlyInputs>(unread_backward_inputs)
      .set<FCorrectLayout>(follow_input(x_input))
      .set<FCompute<Cpu>>(cpu::prepare_backward);

  add_op(registry, "MaxPoolingBackward", "The gradient of max Pooling, from (dy, x, workspace)")
      .inputs(3)
      .dtypes(floating_dtypes)
      .set<FInferShape>(infer_max_backward_shape)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector<int>{x_input}; })
      .set<FSimplify>(drop_layout_of_gradient)
      .set<FCorrectLayout>(follow_input(x_input))
      .set<FAbsorb>(absorb_activation_gradient)
      .set<FCompute<Cpu>>(cpu::prepare_backward_from_workspace);
}

}  // namespace tarn
