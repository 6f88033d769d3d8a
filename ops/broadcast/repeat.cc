// The operators that repeat one input to fill a larger shape. They differ only in inference.

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "ops/broadcast/gradients.h"
#include "ops/elementwise/operator.h"
#include "ops/families.h"
#include "tarn/ops/broadcast.h"

namespace tarn {
namespace {

using elementwise::broadcast_shapes;

Shape shape_from(const Dims& sizes) {
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; })) {
    fail("the shape {} has a negative size", sizes);
  }
  return sizes;
}

/// `target`, with the layout that it and `x` agree on.
Shape filled_shape(const ValueType& x, const Shape& target) {
  const Shape both = broadcast_shapes(std::array{x, ValueType{target}});
  if (!both.may_equal(target)) fail("cannot broadcast {} to {}", x.shape, target);
  return both.has_rank() ? target.with_layout(both.layout()) : target;
}

std::vector<Shape> infer_broadcast_to(const InferContext& context) {
  return {filled_shape(context.inputs[0], shape_from(context.options<BroadcastToOptions>().shape))};
}

std::vector<Shape> infer_broadcast_like(const InferContext& context) {
  return {filled_shape(context.inputs[0], context.shape(1))};
}

std::vector<Shape> infer_broadcast_axis(const InferContext& context) {
  const auto& [axes, sizes] = context.options<BroadcastAxisOptions>();
  if (axes.size() != sizes.size()) fail("the axes {} do not match the sizes {}", axes, sizes);
  const Shape stretched = shape_from(sizes);
  const Shape& input = context.shape(0);
  if (!input.has_rank()) return {input};
  Shape output = input;
  std::array<bool, max_rank> given{};
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = resolve_axis(axes[i], input);
    if (std::exchange(given[axis], true)) fail("the axes {} name axis {} twice", axes, axis);
    output[axis] = stretched[i];
  }
  return {filled_shape(context.inputs[0], output)};
}

std::vector<Shape> infer_expand(const InferContext& context) {
  const Shape& list = context.shape(1);
  if (context.dtype(1) != DType::int64 || !list.may_equal({Dim()})) {
    fail("the shape must be an int64 vector, but is {}", context.inputs[1]);
  }
  Shape target = Shape::of_unknown_rank();
  if (context.value(1).defined()) {
    target = shape_from(Dims(context.value(1).to_vector<std::int64_t>()));
  } else if (list.is_known() && list[0].size() <= max_rank) {
    target = Shape(std::vector<Dim>(static_cast<std::size_t>(list[0].size())));
  }
  return {broadcast_shapes(std::array{context.inputs[0], ValueType{target}})};
}

Op& add_repeat(Registry& registry, const char* name, const char* summary,
               FInferShape::Value infer) {
  using namespace elementwise;
  return add_planned_op(registry, name, summary, plan_of(UnaryOp::identity))
      .set<FInferShape>(std::move(infer))
      .set<FAcceptsBlocked>(true)
      .set<FSimplify>(elementwise::skip_if_same_type)
      .set<FGradient>(repeat_gradient);
}

}  // namespace

void register_repeat(Registry& registry) {
  add_repeat(registry, "BroadcastTo", "The input repeated to fill a shape", infer_broadcast_to)
      .options<BroadcastToOptions>({{"shape", &BroadcastToOptions::shape}});
  add_repeat(registry, "BroadcastLike", "The first input repeated to fill the shape of the second",
             infer_broadcast_like)
      .inputs(2)
      .set<FCorrectLayout>(elementwise::follow_largest_input)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; });
  add_repeat(registry, "BroadcastAxis", "The input with axes of size 1 stretched",
             infer_broadcast_axis)
      .options<BroadcastAxisOptions>(
          {{"axis", &BroadcastAxisOptions::axes}, {"size", &BroadcastAxisOptions::sizes}});
  add_repeat(registry, "Expand", "The first input broadcast with the shape that the second holds",
             infer_expand)
      .inputs(2)
      .set<FValueInputs>({1});
}

}  // namespace tarn
