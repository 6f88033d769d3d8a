// The gradients of the reductions, from element-wise operators and further reductions.

#include "tarn/ops/gradients.h"

#include <limits>

#include "core/fail.h"
#include "ops/reduce/operators.h"
#include "ops/reduce/plan.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::reduce {
namespace {

/// The type to compute a gradient in: one that holds both the input and the result.
DType working_type(Reduction reduction, DType input, DType output) {
  // The product of the other elements may fit a type where that of all of them does not.
  const bool multiplies = reduction == Reduction::prod || reduction == Reduction::nanprod;
  if (multiplies || input == DType::float64 || output == DType::float64) return DType::float64;
  // These count elements, of which there may be more than a half can.
  const bool counts = reduction == Reduction::max || reduction == Reduction::min ||
                      reduction == Reduction::logsumexp;
  return input == output && !counts ? input : DType::float32;
}

/// A node that reduces a list of axes, which may be an input. Its values are in the working type,
/// and all broadcast against `x`.
class ReducedNode {
 public:
  ReducedNode(Reduction reduction, const GradientContext& context)
      : node_(context.result.node()),
        output_(context.output()),
        dtype_(working_type(reduction, context.input(0).dtype(), output_.dtype())),
        x_(cast(context.input(0), dtype_)),
        dy_(aligned(context.dy())) {}

  const Symbol& x() const { return x_; }
  const Symbol& dy() const { return dy_; }
  /// Computed again if the result was rounded to a narrower type than the input's.
  Symbol y() const {
    const bool is_exact = output_.dtype() == dtype_ || output_.dtype() == node_.inputs[0].dtype();
    return is_exact ? aligned(output_) : along_axes(node_.op->name(), {x_});
  }

  /// Another reduction over the same axes.
  Symbol along_axes(std::string_view op, std::vector<Symbol> inputs,
                    std::optional<DType> out_dtype = {}) const {
    ReduceOptions options = std::any_cast<ReduceOptions>(node_.attributes);
    options.keepdims = true;
    options.out_dtype = out_dtype;
    inputs.insert(inputs.end(), node_.inputs.begin() + 1, node_.inputs.end());
    return make_node(default_registry().at(op), options, std::move(inputs));
  }

 private:
  Symbol aligned(const Symbol& value) const {
    const Symbol typed = cast(value, dtype_);
    if (std::any_cast<const ReduceOptions&>(node_.attributes).keepdims) return typed;
    return along_axes("ViewAsReduced", {typed, node_.inputs[0]});
  }

  const Node& node_;
  Symbol output_;
  DType dtype_;
  Symbol x_;
  Symbol dy_;
};

/// Split evenly among the elements that equal the extreme. As for `maximum`, all do beside a NaN.
Symbol extreme_gradient(Reduction reduction, const ReducedNode& node) {
  const Symbol y = node.y();
  const Symbol& a = reduction == Reduction::max ? node.x() : y;
  const Symbol& b = reduction == Reduction::max ? y : node.x();
  const Symbol weight = fused_reduce(a, b, y, {.outer = BinaryOp::maximum_by_a});
  return fused_reduce(node.dy() / weight, a, b, node.x(),
                      {.outer = BinaryOp::masked_mul, .inner = BinaryOp::maximum_by_a});
}

/// For each element, the product of the others, none of which is zero. Where that of all leaves
/// the range of float64, it comes from a sum of logarithms, which costs a few digits.
Symbol product_of_nonzero_others(const ReducedNode& node, const Symbol& x) {
  using Limits = std::numeric_limits<double>;
  const Symbol product = node.along_axes("ReduceProd", {x});
  const Symbol size = abs(product);
  const Symbol is_in_range = equal(size, clip(size, Limits::min(), Limits::max()));
  const Symbol signs = sign(x);
  const Symbol logs = log(abs(x));
  const Symbol from_logs = node.along_axes("ReduceProd", {signs}) * signs *
                           exp(node.along_axes("ReduceSum", {logs}) - logs);
  return where(is_in_range, product / x, from_logs);
}

/// For each element, the product of the others. Dividing by the element alone fails at a zero.
Symbol product_of_others(const ReducedNode& node, const Symbol& x) {
  const Symbol is_zero = equal(x, 0);
  const Symbol nonzero = where(is_zero, 1, x);
  const Symbol zeros = node.along_axes("ReduceSum", {is_zero}, DType::int64);
  const Symbol no_other_zero = equal(zeros, cast(is_zero, DType::int64));
  return where(no_other_zero, product_of_nonzero_others(node, nonzero), 0);
}

/// A softmax. `exp(x - y)` would magnify the rounding of a large result.
Symbol logsumexp_gradient(const ReducedNode& node) {
  const Symbol powers = exp(node.x() - node.along_axes("ReduceMax", {node.x()}));
  return powers * (node.dy() / node.along_axes("ReduceSum", {powers}));
}

/// For the reductions whose gradient depends on the elements.
Symbol gradient_at_elements(Reduction reduction, const ReducedNode& node) {
  const Symbol& x = node.x();
  const Symbol& dy = node.dy();
  switch (reduction) {
    case Reduction::nansum: return where(is_nan(x), 0, dy);
    case Reduction::prod: return dy * product_of_others(node, x);
    case Reduction::nanprod: {
      const Symbol missing = is_nan(x);
      return where(missing, 0, dy * product_of_others(node, where(missing, 1, x)));
    }
    case Reduction::l1: return sign(x) * dy;
    case Reduction::l2: {
      const Symbol length = node.y();
      return x / where(equal(length, 0), 1, length) * dy;
    }
    case Reduction::sum_square:
      // Fused, so that a half need not hold twice `dy`.
      return fused_reduce(x, dy, dy, x, {.outer = BinaryOp::mul, .inner = BinaryOp::add});
    case Reduction::logsumexp: return logsumexp_gradient(node);
    default: return extreme_gradient(reduction, node);
  }
}

}  // namespace

Symbol apply_unfused(BinaryOp function, const Symbol& a, const Symbol& b) {
  // In the order of BinaryOp.
  constexpr const char* operators[] = {"Add", "Sub",     "Mul",     "Div",   "Mod",  "FMod",
                                       "Pow", "Maximum", "Minimum", "Hypot", "PRelu"};
  const auto index = static_cast<std::size_t>(function);
  if (index >= std::size(operators)) {
    fail("there is none for the function {}", TextCodec<BinaryOp>::print(function));
  }
  return call_op(operators[index], {}, a, b);
}

/// That of the same functions as ordinary operators.
std::vector<Symbol> fused_gradient(const GradientContext& context) {
  const auto& options = context.options<FusedReduceOptions>();
  if (options.reduction != Reduction::sum && options.reduction != Reduction::mean) {
    fail("there is none for the reduction {}", TextCodec<Reduction>::print(options.reduction));
  }
  // New nodes, so that each gets its own gradient even if one input is computed from another.
  std::vector<Symbol> operands;
  for (std::size_t i = 0; i + 1 < context.needed.size(); ++i) {
    operands.push_back(cast(context.input(i), context.result.dtype()));
  }
  const Symbol second =
      options.inner ? apply_unfused(*options.inner, operands[lhs], operands[rhs]) : operands[lhs];
  const Symbol full = apply_unfused(options.outer, operands[big], second);
  Symbol dy = context.dy();
  if (options.reduction == Reduction::mean) dy = call_op("DivideByCount", {}, dy, full);
  std::vector<Symbol> results = gradients({full}, operands, {broadcast_like(dy, full)});
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = cast_like(results[i], context.input(i));
  }
  return results;
}

Symbol reduction_gradient(Reduction reduction, const GradientContext& context) {
  if (finds_position(reduction)) return {};
  const ReducedNode node(reduction, context);
  const Symbol& x = context.input(0);
  if (reduction == Reduction::sum) return broadcast_like(cast_like(node.dy(), x), x);
  if (reduction == Reduction::mean) {
    return broadcast_like(cast_like(call_op("DivideByCount", {}, node.dy(), x), x), x);
  }
  return cast_like(gradient_at_elements(reduction, node), x);
}

}  // namespace tarn::reduce
