// The operators that reduce to the shape of their last input, as the gradients of broadcasts do.

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "ops/reduce/operators.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"

namespace tarn::reduce {
namespace {

constexpr std::array fused_reductions{Reduction::sum, Reduction::mean, Reduction::prod,
                                      Reduction::max, Reduction::min};

/// Shapes line up at their last axes, and are 1 before their first. -1 is unknown.
std::int64_t size_from_end(const Shape& shape, int back) {
  if (!shape.has_rank()) return -1;
  return back < shape.rank() ? shape[shape.rank() - 1 - back].size() : 1;
}

/// Whether the operands could broadcast with each other, and `target` to what that gives.
bool may_reduce_to(std::span<const ValueType> operands, const Shape& target) {
  const auto is_narrower = [&](const ValueType& operand) {
    return operand.shape.has_rank() && operand.shape.rank() < target.rank();
  };
  if (std::ranges::all_of(operands, is_narrower)) return false;
  for (int back = 0; back < max_rank; ++back) {
    std::int64_t size = 1;
    for (const ValueType& operand : operands) {
      const std::int64_t own = size_from_end(operand.shape, back);
      if (size == 1 || (size < 0 && own != 1)) size = own;
      if (own >= 0 && own != 1 && own != size) return false;
    }
    const std::int64_t wanted = size_from_end(target, back);
    if (size >= 0 && wanted >= 0 && wanted != 1 && wanted != size) return false;
  }
  return true;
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
  const auto operands = context.inputs.first(context.inputs.size() - 1);
  const Shape& target = context.inputs.back().shape;
  if (!may_reduce_to(operands, target)) {
    fail("cannot reduce {} to shape {}: the shapes do not broadcast", fmt::join(operands, " with "),
         target);
  }
  for (const ValueType& operand : operands) {
    if (!tails_agree(operand.shape.layout(), target.layout())) {
      fail("cannot reduce {} to {}, whose blocks differ; convert them with to_layout", operand,
           target);
    }
  }
  return {target};
}

bool keeps_tails_zero(const FusedReduceOptions& options) {
  const bool multiplies = options.outer == BinaryOp::mul || options.outer == BinaryOp::masked_mul;
  const bool stays_finite = !options.inner || options.inner == BinaryOp::maximum_by_a ||
                            options.inner == BinaryOp::prelu_by_a ||
                            options.inner == BinaryOp::prelu_by_b;
  return options.reduction == Reduction::sum && multiplies && stays_finite;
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
  for (const ValueType& input : context.inputs) {
    if (input.shape.layout().is_blocked() && !keeps_tails_zero(options)) {
      fail("these functions would not keep the tails of {} zero; convert it with to_layout",
           input.shape);
    }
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
      .set<FInferShape>(infer_target);

  run_on_engine(
      registry.add("FusedReduce", "Reduces outer(big, inner(lhs, rhs)) to the last input's shape"),
      plan_fused)
      .inputs(3, 4)
      .dtypes(floating_dtypes)
      .options<FusedReduceOptions>({{"reduction", &FusedReduceOptions::reduction}})
      .set<FShapeOnlyInputs>(fused_target_input)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>(infer_fused_target);

  run_on_engine(
      registry.add("DivideByCount", "Divides y by how many elements of x go into each of its own"),
      plan_division)
      .inputs(2)
      .dtypes(floating_dtypes)
      .set<FShapeOnlyInputs>(second_input)
      .set<FAcceptsBlocked>(true)
      .set<FInferShape>([](const InferContext& context) { return std::vector{context.shape(0)}; });
}

}  // namespace tarn::reduce
