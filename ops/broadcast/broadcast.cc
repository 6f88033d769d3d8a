// The operators that combine the elements of two or three inputs.

#include "tarn/ops/broadcast.h"

#include <cmath>

#include "core/fail.h"
#include "ops/broadcast/gradients.h"
#include "ops/elementwise/operator.h"
#include "ops/families.h"
#include "ops/unary/patterns.h"

namespace tarn {

std::span<const std::string_view> enum_names(BinaryOp) {
  static constexpr std::string_view names[] = {
      "add",        "sub",         "mul",           "div",        "mod",        "fmod",
      "power",      "maximum",     "minimum",       "hypot",      "prelu",      "equal",
      "not_equal",  "greater",     "greater_equal", "less",       "less_equal", "logical_and",
      "logical_or", "logical_xor", "masked_mul",    "div_by_b",   "mod_by_b",   "fmod_by_b",
      "power_by_a", "power_by_b",  "maximum_by_a",  "hypot_by_a", "prelu_by_a", "prelu_by_b"};
  static_assert(std::size(names) == static_cast<std::size_t>(elementwise::last_of(BinaryOp{})) + 1);
  return names;
}

DType detail::exponent_type(const Scalar& exponent, DType base) {
  if (!is_floating(base)) {
    if (std::holds_alternative<double>(exponent.value)) return DType::float64;
    return std::holds_alternative<std::int64_t>(exponent.value) ? DType::int64 : DType::uint64;
  }
  const double value = std::visit([](auto number) { return double(number); }, exponent.value);
  const auto single = static_cast<float>(value);
  // Rounding a whole number could change its parity, and so the result's sign.
  if (base == DType::float64 || (single != value && std::trunc(value) == value)) {
    return DType::float64;
  }
  const float rounded = base == DType::float16 ? float(float16(single)) : float(bfloat16(single));
  return rounded == single ? base : DType::float32;
}

namespace elementwise {
namespace {

/// A type that holds both the base and the exponent exactly, as far as there is one.
DType power_compute_type(DType base, DType exponent) {
  if (!is_floating(base) && !is_floating(exponent)) {
    return exponent == DType::uint64 ? DType::uint64 : DType::int64;
  }
  const auto fits_float = [](DType dtype) {
    return dtype == DType::float32 || size_of(dtype) <= 2;
  };
  return is_floating(base) && fits_float(base) && fits_float(exponent) ? DType::float32
                                                                       : DType::float64;
}

DType binary_compute_type(BinaryOp op, DType a, DType b) {
  if (op == BinaryOp::power) return power_compute_type(a, b);
  if (op == BinaryOp::hypot && !is_floating(a)) return DType::float64;
  const bool divides = op == BinaryOp::div || op == BinaryOp::mod || op == BinaryOp::fmod;
  return divides && a == DType::boolean ? DType::int64 : compute_type(a);
}

Op& add_binary(Registry& registry, const char* name, const char* summary, BinaryOp op) {
  return add_broadcasting_op(registry, name, summary, 2, [op](const KernelSpec& spec) {
    Plan plan({op}, spec);
    plan.compute = binary_compute_type(op, plan.dtypes[0], plan.dtypes[1]);
    if (op == BinaryOp::power) plan.formula.coefficients.alpha = plan.dtypes[0] == DType::uint64;
    return plan;
  });
}

void add_arithmetic(Registry& registry) {
  const auto add = [&](const char* name, const char* summary, BinaryOp op) -> Op& {
    return add_binary(registry, name, summary, op)
        .set<FInferType>(infer_common_type)
        .set<FGradient>(binary_gradient(op));
  };
  add("Add", "a + b", BinaryOp::add).set<FRole>(Role::add);
  add("Sub", "a - b", BinaryOp::sub);
  add("Mul", "a * b", BinaryOp::mul).set<FSimplify>(find_gated_activation);
  add("Div", "a / b; integers truncate, and give 0 for a divisor of 0", BinaryOp::div);
  add("Mod", "The remainder of a / b with the sign of b", BinaryOp::mod);
  add("FMod", "The remainder of a / b with the sign of a", BinaryOp::fmod);
  add("Maximum", "The larger of a and b, or NaN if either is", BinaryOp::maximum);
  add("Minimum", "The smaller of a and b, or NaN if either is", BinaryOp::minimum);
  add("Hypot", "sqrt(a * a + b * b), without overflow", BinaryOp::hypot);
  add("PRelu", "a, times b if a is negative", BinaryOp::prelu).dtypes(numeric_dtypes);
  add_binary(registry, "Pow", "a to the power b, which may have another type", BinaryOp::power)
      .set<FGradient>(binary_gradient(BinaryOp::power));
}

void add_predicates(Registry& registry) {
  const auto add = [&](const char* name, const char* summary, BinaryOp op) {
    add_binary(registry, name, summary, op).set<FInferType>(infer_bool);
  };
  add("Equal", "a == b", BinaryOp::equal);
  add("NotEqual", "a != b", BinaryOp::not_equal);
  add("Greater", "a > b", BinaryOp::greater);
  add("GreaterOrEqual", "a >= b", BinaryOp::greater_equal);
  add("Less", "a < b", BinaryOp::less);
  add("LessOrEqual", "a <= b", BinaryOp::less_equal);
  add("And", "Whether both are true or nonzero", BinaryOp::logical_and);
  add("Or", "Whether either is true or nonzero", BinaryOp::logical_or);
  add("Xor", "Whether exactly one is true or nonzero", BinaryOp::logical_xor);
}

std::vector<DType> infer_where_type(const InferContext& context) {
  if (context.dtype(0) != DType::boolean) {
    fail("the condition must be bool, but is {}; convert it with cast", context.dtype(0));
  }
  return {common_type(context, 1)};
}

}  // namespace
}  // namespace elementwise

void register_broadcast(Registry& registry) {
  using namespace elementwise;
  add_arithmetic(registry);
  add_predicates(registry);

  add_broadcasting_op(registry, "Where",
                      "From (condition, a, b): a where it holds, and otherwise b", 3,
                      plan_of(TernaryOp::where))
      .set<FInferType>(infer_where_type)
      .set<FGradient>(where_gradient);
  add_broadcasting_op(registry, "Clip", "From (x, least, most): min(max(x, least), most)", 3,
                      plan_of(TernaryOp::clip))
      .set<FInferType>(infer_common_type)
      .set<FGradient>(clip_gradient);
  add_broadcasting_op(registry, "ClipBackward", "The gradient of Clip, from (dy, x, y)", 3,
                      plan_of(TernaryOp::clip_backward))
      .dtypes(floating_dtypes)
      .set<FInferType>(infer_common_type);
}

}  // namespace tarn
