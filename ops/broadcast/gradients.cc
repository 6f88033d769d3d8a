// The gradient of a broadcast operand is summed over the axes along which it was repeated. The
// fused reduce does that with no temporary of the full size.

#include "ops/broadcast/gradients.h"

#include <algorithm>

#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::elementwise {
namespace {

/// Whether `other` could make a broadcast repeat `x`, whatever the unknown sizes turn out to be.
/// Equal names prove nothing, because a run may give them different sizes.
bool may_stretch(const Shape& x, const Shape& other) {
  if (!other.has_rank() || other.rank() > x.rank()) return true;
  for (int back = 1; back <= other.rank(); ++back) {
    const Dim& mine = x[x.rank() - back];
    const Dim& theirs = other[other.rank() - back];
    if (theirs.size() != 1 && (!mine.is_known() || mine.size() == 1)) return true;
  }
  return false;
}

/// Builds the gradient of one input of a node.
class InputGradient {
 public:
  InputGradient(const GradientContext& context, std::size_t index)
      : dy_(context.dy()), x_(context.input(index)) {
    needs_sum_ = x_.shape().layout() != context.result.shape().layout() ||
                 std::ranges::any_of(context.result.node().inputs, [&](const Symbol& other) {
                   return !other.is(x_) && may_stretch(x_.shape(), other.shape());
                 });
  }

  Symbol sum(const Symbol& full) const { return needs_sum_ ? sum_to(full, x_) : full; }
  Symbol times(const Symbol& factor) const {
    return needs_sum_ ? fused_reduce(dy_, factor, x_, {.outer = BinaryOp::mul}) : dy_ * factor;
  }
  Symbol over(const Symbol& divisor) const {
    return needs_sum_ ? fused_reduce(dy_, divisor, x_, {.outer = BinaryOp::div}) : dy_ / divisor;
  }
  /// `dy * derivative(a, b)`.
  Symbol times(BinaryOp derivative, const Symbol& a, const Symbol& b) const {
    return fused_reduce(dy_, a, b, x_, {.outer = BinaryOp::mul, .inner = derivative});
  }
  /// The same, but 0 where the derivative is, even if `dy` is not finite there.
  Symbol share(BinaryOp derivative, const Symbol& a, const Symbol& b) const {
    return fused_reduce(dy_, a, b, x_, {.outer = BinaryOp::masked_mul, .inner = derivative});
  }

 private:
  const Symbol& dy_;
  const Symbol& x_;
  bool needs_sum_;
};

/// Asks `gradient_of(InputGradient, index)` for each input whose gradient is needed.
template <class GradientOf>
std::vector<Symbol> each_needed(const GradientContext& context, const GradientOf& gradient_of) {
  std::vector<Symbol> gradients(context.needed.size());
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (context.needed[i]) gradients[i] = gradient_of(InputGradient(context, i), i);
  }
  return gradients;
}

/// The exponent may have a wider type than the result, and its gradient may need it.
Symbol exponent_gradient(const Symbol& dy, const Symbol& base, const Symbol& exponent) {
  const Symbol wide =
      size_of(exponent.dtype()) > size_of(dy.dtype()) ? cast_like(dy, exponent) : dy;
  return cast_like(fused_reduce(wide, base, exponent, exponent,
                                {.outer = BinaryOp::mul, .inner = BinaryOp::power_by_b}),
                   exponent);
}

/// Whether both are constants of one element, and in order.
bool are_ordered(const Symbol& least, const Symbol& most) {
  const Tensor& low = least.node().constant;
  const Tensor& high = most.node().constant;
  return low.defined() && high.defined() && low.size() == 1 && high.size() == 1 &&
         low.to_doubles() <= high.to_doubles();
}

Symbol binary_input_gradient(BinaryOp op, const GradientContext& context, const InputGradient& dx,
                             bool of_a) {
  using enum BinaryOp;
  const Symbol& dy = context.dy();
  const Symbol& a = context.input(0);
  const Symbol& b = context.input(1);
  const Symbol& self = of_a ? a : b;
  const Symbol& other = of_a ? b : a;
  switch (op) {
    case sub: return of_a ? dx.sum(dy) : -dx.sum(dy);
    case mul: return dx.times(other);
    case div: return of_a ? dx.over(b) : dx.times(div_by_b, a, b);
    case mod: return of_a ? dx.sum(dy) : dx.times(mod_by_b, a, b);
    case fmod: return of_a ? dx.sum(dy) : dx.times(fmod_by_b, a, b);
    case power: return of_a ? dx.times(power_by_a, a, b) : exponent_gradient(dy, a, b);
    case maximum: return dx.share(maximum_by_a, self, other);
    case minimum: return dx.share(maximum_by_a, other, self);
    case hypot: return dx.times(hypot_by_a, self, other);
    case prelu: return dx.times(of_a ? prelu_by_a : prelu_by_b, a, b);
    default: return dx.sum(dy);
  }
}

}  // namespace

FGradient::Value binary_gradient(BinaryOp op) {
  return [op](const GradientContext& context) {
    return each_needed(context, [&](const InputGradient& dx, std::size_t index) {
      return binary_input_gradient(op, context, dx, index == 0);
    });
  };
}

std::vector<Symbol> where_gradient(const GradientContext& context) {
  return each_needed(context, [&](const InputGradient& dx, std::size_t index) {
    return dx.share(BinaryOp::equal, context.input(0), Tensor::scalar(index == 1));
  });
}

std::vector<Symbol> clip_gradient(const GradientContext& context) {
  const Symbol& x = context.input(0);
  const Symbol& least = context.input(1);
  const Symbol& most = context.input(2);
  return each_needed(context, [&](const InputGradient& dx, std::size_t index) {
    if (index == 0) {
      const Symbol passed = call_op("ClipBackward", {}, context.dy(), x, context.output());
      // Where the bounds cross, the result is `most` even for an x that equals it.
      return dx.sum(are_ordered(least, most) ? passed : where(less_equal(least, most), passed, 0));
    }
    if (index == 1) return dx.share(BinaryOp::logical_and, less(x, least), less_equal(least, most));
    return dx.share(BinaryOp::greater, maximum(x, least), most);
  });
}

std::vector<Symbol> repeat_gradient(const GradientContext& context) {
  return {sum_to(context.dy(), context.input(0))};
}

}  // namespace tarn::elementwise
