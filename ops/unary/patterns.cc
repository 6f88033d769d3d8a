#include "ops/unary/patterns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/elementwise/inspect.h"
#include "tarn/ops/fill.h"
#include "tarn/ops/unary.h"

namespace tarn::elementwise {
namespace {

class Matcher {
 public:
  explicit Matcher(const RewriteContext& context) : context_(context) {}

  /// `x * gate` as one function of x, or an undefined Symbol.
  Symbol gated(const Symbol& x, const Symbol& gate) const {
    if (is_step(gate, UnaryOp::sigmoid) && operand(gate, 0).is(x)) return silu(x);
    if (is_step(gate, UnaryOp::hard_sigmoid) && operand(gate, 0).is(x)) {
      const auto& options = std::any_cast<const HardSigmoidOptions&>(gate.node().attributes);
      if (is_near(options.alpha, 1.0 / 6) && options.beta == 0.5) return hard_swish(x);
    }
    if (!is_step(gate, BinaryOp::mul)) return {};
    // The three factors of GELU come in any order.
    std::array factors{x, operand(gate, 0), operand(gate, 1)};
    for (int turn = 0; turn < 3; ++turn) {
      const auto& [half, a, b] = factors;
      if (is_number(half, 0.5)) {
        if (is_erf_gate(b, a)) return gelu(a);
        if (is_erf_gate(a, b)) return gelu(b);
      }
      std::ranges::rotate(factors, factors.begin() + 1);
    }
    return {};
  }

 private:
  static const Symbol& operand(const Symbol& value, std::size_t index) {
    return value.node().inputs[index];
  }

  /// Whether it computes `function` for the pattern alone.
  bool is_step(const Symbol& value, Function function) const {
    return context_.readers(value) == 1 && computes(value, function);
  }

  /// Exporters write constants with the precision of the tensor, or a unit in the last place off.
  bool is_near(double given, double wanted) const {
    const DType dtype = context_.result.dtype();
    const double tolerance = dtype == DType::float64 ? 0 : 0x1p-23;
    return std::abs(given - wanted) <= tolerance * wanted ||
           given == Scalar(wanted).as(dtype).to_doubles()[0];
  }

  bool is_number(const Symbol& value, double wanted) const {
    const std::optional<double> number = fixed_number(context_, value);
    return number && is_near(*number, wanted);
  }

  /// The other operand of a commutative step with `number`, or an undefined Symbol.
  Symbol beside(const Symbol& value, BinaryOp function, double number) const {
    if (!is_step(value, function)) return {};
    if (is_number(operand(value, 1), number)) return operand(value, 0);
    return is_number(operand(value, 0), number) ? operand(value, 1) : Symbol();
  }

  /// Whether `gate` is 1 + erf(x / sqrt(2)).
  bool is_erf_gate(const Symbol& gate, const Symbol& x) const {
    const Symbol error = beside(gate, BinaryOp::add, 1);
    if (!error.defined() || !is_step(error, UnaryOp::erf)) return false;
    const Symbol& scaled = operand(error, 0);
    return beside(scaled, BinaryOp::mul, std::numbers::sqrt2 / 2).is(x) ||
           (is_step(scaled, BinaryOp::div) && operand(scaled, 0).is(x) &&
            is_number(operand(scaled, 1), std::numbers::sqrt2));
  }

  const RewriteContext& context_;
};

}  // namespace

std::vector<Symbol> find_gated_activation(const RewriteContext& context) {
  if (!is_floating(context.result.dtype())) return {};
  for (const std::size_t side : {0, 1}) {
    const Symbol found = Matcher(context).gated(context.input(side), context.input(1 - side));
    if (found.defined() && found.shape() == context.result.shape()) return {found};
  }
  return {};
}

}  // namespace tarn::elementwise
