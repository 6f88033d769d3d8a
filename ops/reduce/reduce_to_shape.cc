// The operators that reduce to the shape of their last input, as the gradients of broadcasts do.

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "ops/elementwise/operator.h"
#include "ops/reduce/engine.h"
#include "ops/reduce/operators.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/shape.h"

namespace tarn::reduce {
namespace {

constexpr std::array fused_reductions{Reduction::sum, Reduction::mean, Reduction::prod,
                                      Reduction::max, Reduction::min};

/// Whether `target` could broadcast to `full`.
bool may_reduce_to(const Shape& full, const Shape& target) {
  if (!full.has_rank()) return true;
  const int added = full.rank() - target.rank();
  for (int axis = 0; added >= 0 && axis < target.rank(); ++axis) {
    if (target[axis].size() != 1 && !Shape{target[axis]}.may_equal({full[added + axis]})) {
      return false;
    }
  }
  return added >= 0;
}

/// Two blocked tensors must have the same tails, or those of one would meet values of the other.
bool tails_agree(const Layout& a, const Layout& b) {
  if (a.empty() || b.empty() || (!a.is_blocked() && !b.is_blocked())) return true;
  return a == b && std::ranges::all_of(std::array{'N', 'C'}, [&](char letter) {
           return !a.logical_size(letter) || !b.logical_size(letter) ||
                  a.logical_size(letter) == b.logical_size(letter);
         });
}

std::vector<Shape> infer_target(const InferContext& context) {
  const Shape full = elementwise::broadcast_shapes(context.inputs.first(context.inputs.size() - 1));
  const Shape& target = context.inputs.back().shape;
  if (!may_reduce_to(full, target)) {
    fail("cannot reduce shape {} to {}, which does not broadcast to it", full, target);
  }
  if (!tails_agree(full.layout(), target.layout())) {
    fail("cannot reduce {} to {}, whose blocks differ; convert them with to_layout", full, target);
  }
  return {target};
}

/// Whether the tails of blocked operands add nothing to the results that they meet.
bool tails_add_nothing(const FusedReduceOptions& options, const InferContext& context) {
  const auto is_blocked = [](const ValueType& input) { return input.shape.layout().is_blocked(); };
  if (std::ranges::none_of(context.inputs, is_blocked)) return true;
  const bool multiplies = options.outer == BinaryOp::mul || options.outer == BinaryOp::masked_mul;
  const bool stays_finite =
      options.inner == BinaryOp::maximum_by_a || options.inner == BinaryOp::prelu_by_b ||
      (options.inner == BinaryOp::div_by_b && !is_blocked(context.inputs[rhs]));
  return options.reduction == Reduction::sum && multiplies &&
         (!options.inner || (stays_finite && is_blocked(context.inputs[big])));
}

std::vector<Shape> infer_fused_target(const InferContext& context) {
  const auto& options = context.options<FusedReduceOptions>();
  if (std::ranges::find(fused_reductions, options.reduction) == fused_reductions.end()) {
    fail("the reduction must be sum, mean, prod, max or min, but is {}",
         TextCodec<Reduction>::print(options.reduction));
  }
  if (options.inner.has_value() != (context.input_count() == 4)) {
    fail("takes (big, lhs, rhs, like) with an inner function, and (big, lhs, like) without one");
  }
  // In a blocked result, tails only meet tails, and the kernel clears those.
  const Shape& target = context.inputs.back().shape;
  if (target.has_rank() && !target.layout().is_blocked() && !tails_add_nothing(options, context)) {
    fail(
        "these functions would bring the tails of blocks into shape {}; convert the operands with "
        "to_layout",
        target);
  }
  return infer_target(context);
}

Plan plan_to_target(Reduction reduction, const KernelSpec& spec) {
  const TensorType& output = spec.outputs[0];
  return make_plan(reduction, spec.inputs.first(spec.inputs.size() - 1), output.shape, output.dtype,
                   spec.requests[0]);
}

Plan plan_fused(const KernelSpec& spec) {
  const auto& options = spec.options<FusedReduceOptions>();
  Plan plan = plan_to_target(options.reduction, spec);
  plan.outer = options.outer;
  plan.inner = options.inner.value_or(BinaryOp{});
  return plan;
}

/// A mean of one element each, with another divisor. The count itself may not fit in a half.
Plan plan_division(const KernelSpec& spec) {
  Plan plan = plan_to_target(Reduction::mean, spec);
  plan.divisor = std::max<std::int64_t>(spec.inputs[1].size() / plan.results, 1);
  return plan;
}

std::vector<Symbol> sum_to_gradient(const GradientContext& context) {
  return {broadcast_like(context.dy(), context.input(0))};
}

std::vector<Symbol> division_gradient(const GradientContext& context) {
  return {call_op("DivideByCount", {}, context.dy(), context.input(1))};
}

std::vector<Arranged> follow_operands(const LayoutContext& context) {
  std::vector<Arranged> outputs = elementwise::follow_largest_input(context);
  const Dims target = context.result.shape().sizes();
  if (outputs.empty() || outputs[0].order.rank() == target.size()) return outputs;
  // The target got leading axes of size 1, which go again.
  const AxisOrder& order = outputs[0].order;
  const int added = order.rank() - target.size();
  Dims axes;
  for (const std::int64_t axis : order.axes()) {
    if (axis >= added) axes.push_back(axis - added);
  }
  const AxisOrder left(axes);
  return {
      {call_op("Reshape", ReshapeOptions{left.arrange(target), true}, outputs[0].memory), left}};
}

std::vector<Arranged> follow_dividend(const LayoutContext& context) {
  const auto& [memory, order] = context.present(0);
  return {{call_op("DivideByCount", {}, memory, context.present(1).memory), order}};
}

/// Gradients are built before sizes are known, and most turn out to have nothing to sum.
std::vector<Symbol> unfuse_if_nothing_is_reduced(const RewriteContext& context) {
  const auto& options = context.options<FusedReduceOptions>();
  const Symbol& a = context.input(big);
  const Symbol& b = context.input(lhs);
  const bool is_plain = !options.inner && a.dtype() == b.dtype() &&
                        (options.outer == BinaryOp::mul || options.outer == BinaryOp::div);
  if (!is_plain) return {};
  const Symbol unfused = options.outer == BinaryOp::mul ? a * b : a / b;
  if (unfused.type().concrete() != context.result.type().concrete()) return {};
  return {unfused};
}

std::vector<int> second_input(const Attributes&) { return {1}; }

std::vector<int> fused_target_input(const Attributes& attributes) {
  return {std::any_cast<const FusedReduceOptions&>(attributes).inner ? 3 : 2};
}

}  // namespace

void register_reductions_to_shape(Registry& registry) {
  run_on_engine(registry.add("SumTo", "Sums x down to the shape of a second input"),
                [](const KernelSpec& spec) { return plan_to_target(Reduction::sum, spec); })
      .inputs(2)
      .set<FShapeOnlyInputs>(second_input)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>(infer_target)
      .set<FSimplify>(elementwise::skip_if_same_type)
      .set<FCorrectLayout>(follow_operands)
      .set<FGradient>(sum_to_gradient);

  run_on_engine(
      registry.add("FusedReduce", "Reduces outer(big, inner(lhs, rhs)) to the last input's shape"),
      plan_fused)
      .inputs(3, 4)
      .dtypes(floating_dtypes)
      .options<FusedReduceOptions>({{"reduction", &FusedReduceOptions::reduction},
                                    {"outer", &FusedReduceOptions::outer},
                                    {"inner", &FusedReduceOptions::inner}})
      .set<FShapeOnlyInputs>(fused_target_input)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>(infer_fused_target)
      .set<FSimplify>(unfuse_if_nothing_is_reduced)
      .set<FCorrectLayout>(follow_operands)
      .set<FGradient>(fused_gradient);

  run_on_engine(
      registry.add("DivideByCount", "Divides y by how many elements of x go into each of its own"),
      plan_division)
      .inputs(2)
      .dtypes(floating_dtypes)
      .set<FShapeOnlyInputs>(second_input)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>([](const InferContext& context) { return std::vector{context.shape(0)}; })
      .set<FCorrectLayout>(follow_dividend)
      .set<FGradient>(division_gradient);
}

}  // namespace tarn::reduce
