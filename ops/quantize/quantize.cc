// The QuantizeLinear and DequantizeLinear operators.

#include "tarn/ops/quantize.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/add_request.h"
#include "ops/families.h"
#include "ops/quantize/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace quantization {
namespace {

constexpr std::array real_dtypes{DType::float32, DType::float16, DType::bfloat16};
constexpr std::array integer_dtypes{DType::int8, DType::uint8, DType::int16, DType::uint16,
                                    DType::int32};

bool is_single(const Shape& scale) { return scale.is_known() && scale.sizes().product() == 1; }

void check_scale(const QuantizeOptions& options, const Shape& x, const Shape& scale) {
  if (options.block_size < 0) fail("the block size {} is negative", options.block_size);
  if (!x.has_rank() || !scale.is_known() || is_single(scale)) return;
  const int axis = resolve_axis(options.axis, x);
  Shape wanted{x[axis]};
  if (options.block_size > 0) {
    wanted = x;
    wanted[axis] = x[axis].is_known() ? ceil_div(x[axis].size(), options.block_size) : Dim();
  }
  if (!scale.may_equal(wanted)) {
    fail("for the input {}, the scale must have one element or the shape {}, but has {}", x, wanted,
         scale);
  }
}

std::vector<Shape> infer_shape(const InferContext& context) {
  const Shape& scale = context.shape(1);
  const Shape& zero = context.shape(2);
  check_scale(context.options<QuantizeOptions>(), context.shape(0), scale);
  if (!zero.may_equal(scale) && !(is_single(zero) && is_single(scale))) {
    fail("the zero point must have the scale's shape {}, but has {}", scale, zero);
  }
  return {context.shape(0)};
}

std::vector<DType> infer_type(Direction direction, const InferContext& context) {
  const bool quantizes = direction == Direction::quantize;
  const DType real = context.dtype(1);
  const DType integer = context.dtype(2);
  const auto integers = std::span(integer_dtypes).first(quantizes ? 4 : 5);
  if (std::ranges::count(real_dtypes, real) == 0) {
    fail("the scale is {}, but must be one of {}", real, fmt::join(real_dtypes, ", "));
  }
  if (std::ranges::count(integers, integer) == 0) {
    fail("the zero point is {}, but must be one of {}", integer, fmt::join(integers, ", "));
  }
  if (context.dtype(0) != (quantizes ? real : integer)) {
    fail("the input is {}, but must have the type of the {}", context.dtype(0),
         quantizes ? "scale" : "zero point");
  }
  return {quantizes ? integer : real};
}

std::vector<Arranged> follow_x(const LayoutContext& context) {
  const auto& [x, order] = context.present(0);
  QuantizeOptions options = context.options<QuantizeOptions>();
  const bool has_axis = !is_single(context.shape(1));
  if (has_axis) options.axis = order.position_of(options.axis);
  if (has_axis && options.block_size > 0) return context.throughout(order, options);
  return {{make_node(*context.node().op, options, {x, context.input(1), context.input(2)}), order}};
}

/// Sums `terms`, which are shaped like x, over the elements that share a scale.
Symbol sum_for_each_scale(const Symbol& terms, const Symbol& scale,
                          const QuantizeOptions& options) {
  if (is_single(scale.shape())) return sum(terms);
  if (options.block_size == 0) return sum(terms, {.axes = {options.axis}, .exclude = true});
  if (!terms.shape().is_known()) fail("blocks need a known shape, but it is {}", terms.shape());
  const Dims x = terms.shape().sizes();
  const int axis = resolve_axis(options.axis, x);
  const std::int64_t block = std::clamp<std::int64_t>(x[axis], 1, options.block_size);
  return pool(reshape(terms, {x.slice(0, axis).product(), 1, x[axis], -1}),
              {.type = PoolType::sum,
               .kernel = {block, 1},
               .stride = {block, 1},
               .convention = PoolConvention::ceil});
}

std::vector<Symbol> scale_gradient(const GradientContext& context) {
  const auto& options = context.options<QuantizeOptions>();
  const Symbol& scale = context.input(1);
  const Symbol steps = dequantize(context.input(0), ones_like(cast(scale, DType::float32)),
                                  context.input(2), options);
  const Symbol sums = sum_for_each_scale(cast_like(context.dy(), steps) * steps, scale, options);
  return {Symbol(), cast_like(reshape_like(sums, scale), scale)};
}

Op& add_op(Registry& registry, Direction direction, const char* name, const char* summary) {
  return registry.add(name, summary)
      .inputs(3)
      .options<QuantizeOptions>(
          {{"axis", &QuantizeOptions::axis}, {"block_size", &QuantizeOptions::block_size}})
      .set<FInferShape>(infer_shape)
      .set<FInferType>([=](const InferContext& context) { return infer_type(direction, context); })
      .set<FCorrectLayout>(follow_x)
      .set<FCompute<Cpu>>(adding_through_scratch([=](const KernelSpec& spec) {
        return cpu::prepare(Plan(direction, spec), spec.threads);
      }));
}

}  // namespace

Plan::Plan(Direction way, const KernelSpec& spec)
    : direction(way),
      real(spec.inputs[1].dtype),
      integer(spec.inputs[2].dtype),
      size(spec.inputs[0].size()),
      scale_count(spec.inputs[1].size()),
      inner(size) {
  if (scale_count == 1) return;
  const auto& options = spec.options<QuantizeOptions>();
  const Dims& x = spec.inputs[0].shape;
  const int axis = resolve_axis(options.axis, x);
  count = x[axis];
  inner = x.slice(axis + 1, x.size()).product();
  if (options.block_size > 0) {
    block_size = std::min(options.block_size, count);
    block_stride = inner;
    outer_stride = ceil_div(count, block_size) * inner;
    varies_inside = inner > 1;
  } else if (inner == 1) {
    std::swap(count, inner);
    varies_inside = true;
  } else {
    block_stride = 1;
  }
}

}  // namespace quantization

void register_quantize(Registry& registry) {
  using namespace quantization;
  add_op(registry, Direction::quantize, "QuantizeLinear",
         "round(x / scale) + zero_point, saturated")
      .dtypes(real_dtypes);
  add_op(registry, Direction::dequantize, "DequantizeLinear", "(x - zero_point) * scale")
      .dtypes(integer_dtypes)
      .set<FGradient>(scale_gradient);
}

}  // namespace tarn
