// The gradients of the reductions, from element-wise operators and further reductions.

#include "tarn/ops/gradients.h"
#include "core/fail.h"
#include "ops/reduce/operators.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::reduce {
namespace {

/// A node that reduces a list of axes, which may be an input.
class ReducedNode {
 public:
  explicit ReducedNode(const GradientContext& context)
      : node_(context.result.node()), options_(context.options<ReduceOptions>()) {}

  const Symbol& x() const { return node_.inputs[0]; }

  /// A value of the result's shape, made to broadcast against `x` and to have its type.
  Symbol aligned(const Symbol& value) const {
    const Symbol typed = value.dtype() == x().dtype() ? value : cast(value, x().dtype());
    return options_.keepdims ? typed : along_axes("ViewAsReduced", {typed, x()});
  }

  /// Another reduction over the same axes, which broadcasts against `x`.
  Symbol along_axes(const char* op, std::vector<Symbol> inputs,
                    std::optional<DType> out_dtype = {}) const {
    ReduceOptions options = options_;
    options.keepdims = true;
    options.out_dtype = out_dtype;
    inputs.insert(inputs.end(), node_.inputs.begin() + 1, node_.inputs.end());
    return make_node(default_registry().at(op), options, std::move(inputs));
  }

 private:
  const Node& node_;
  ReduceOptions options_;
};

/// Split evenly among the elements that equal the extreme. As for `maximum`, all do beside a NaN.
Symbol extreme_gradient(Reduction reduction, Symbol x, Symbol extreme, const Symbol& dy) {
  // The number of ties may not fit in a half.
  const DType wide = dy.dtype() == DType::float64 ? DType::float64 : DType::float32;
  x = cast(x, wide);
  extreme = cast(extreme, wide);
  const Symbol& a = reduction == Reduction::max ? x : extreme;
  const Symbol& b = reduction == Reduction::max ? extreme : x;
  const Symbol weight = fused_reduce(a, b, extreme, {.outer = BinaryOp::maximum_by_a});
  return cast_like(fused_reduce(cast(dy, wide) / weight, a, b, x,
                                {.outer = BinaryOp::masked_mul, .inner = BinaryOp::maximum_by_a}),
                   dy);
}

/// For each element, the product of the others. Dividing by the element alone fails at a zero.
Symbol product_of_others(const ReducedNode& node, const Symbol& x) {
  const Symbol is_zero = equal(x, 0);
  const Symbol nonzero = where(is_zero, 1, x);
  const Symbol zeros = node.along_axes("ReduceSum", {is_zero}, DType::int64);
  const Symbol no_other_zero = equal(zeros, cast(is_zero, DType::int64));
  return where(no_other_zero, node.along_axes("ReduceProd", {nonzero}) / nonzero, 0);
}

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

}  // namespace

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
  const ReducedNode node(context);
  const Symbol& x = node.x();
  const Symbol dy = node.aligned(context.dy());
  const auto y = [&] { return node.aligned(context.output()); };
  switch (reduction) {
    case Reduction::sum: return broadcast_like(dy, x);
    case Reduction::mean: return broadcast_like(call_op("DivideByCount", {}, dy, x), x);
    case Reduction::nansum: return where(is_nan(x), 0, dy);
    case Reduction::prod: return dy * product_of_others(node, x);
    case Reduction::nanprod: {
      const Symbol missing = is_nan(x);
      return where(missing, 0, dy * product_of_others(node, where(missing, 1, x)));
    }
    case Reduction::max:
    case Reduction::min: {
      // A result of another type may have been rounded, and then equals no element.
      const char* const op = reduction == Reduction::max ? "ReduceMax" : "ReduceMin";
      const bool is_exact = context.output().dtype() == x.dtype();
      return extreme_gradient(reduction, x, is_exact ? y() : node.along_axes(op, {x}), dy);
    }
    case Reduction::l1: return sign(x) * dy;
    case Reduction::l2: {
      const Symbol length = y();
      return x / where(equal(length, 0), 1, length) * dy;
    }
    case Reduction::sum_square: return x * (dy * 2);
    case Reduction::logsumexp: return exp(x - y()) * dy;
    case Reduction::argmax:
    case Reduction::argmin: break;
  }
  return {};
}

}  // namespace tarn::reduce
