// The operators on single elements: options, element types and gradients.

#include "tarn/ops/unary.h"

#include "ops/elementwise/operator.h"
#include "ops/families.h"
#include "tarn/graph/gradient.h"
#include "tarn/ops/broadcast.h"

namespace tarn {

std::span<const std::string_view> enum_names(GeluApproximation) {
  static constexpr std::string_view names[] = {"none", "tanh"};
  return names;
}

namespace elementwise {

std::span<const std::string_view> enum_names(BackwardOp) {
  static constexpr std::string_view names[] = {
      "abs",  "reciprocal", "sqrt",         "sin",        "cos",  "erf",
      "relu", "leaky_relu", "elu",          "sigmoid",    "tanh", "softplus",
      "mish", "silu",       "hard_sigmoid", "hard_swish", "gelu", "gelu_tanh"};
  static_assert(std::size(names) == static_cast<std::size_t>(last_of(BackwardOp{})) + 1);
  return names;
}

namespace {

/// Which of the forward pass's values the gradient reads. The output is better where it serves,
/// because the input's memory can then be reused.
enum class Saved : std::uint8_t { input, output };

/// A function with a gradient formula of its own.
struct Differentiable {
  UnaryOp forward;
  BackwardOp backward;
  Saved saved;
  Coefficients<double> coefficients{};
};

struct BackwardOptions {
  BackwardOp function = BackwardOp::relu;
  double alpha = 0;
  double beta = 0;
};

Op& add_unary(Registry& registry, const char* name, const char* summary, UnaryOp op) {
  return add_broadcasting_op(registry, name, summary, 1, plan_of(op)).dtypes(floating_dtypes);
}

FGradient::Value gradient_from(Symbol (*dx)(const GradientContext&)) {
  return [dx](const GradientContext& context) { return std::vector{dx(context)}; };
}

/// The gradient of a step function.
std::vector<Symbol> zero_gradient(const GradientContext&) { return {}; }

Op& add_unary(Registry& registry, const char* name, const char* summary,
              const std::function<Differentiable(const Attributes&)>& describe) {
  const auto plan = [=](const KernelSpec& spec) {
    const Differentiable function = describe(spec.attributes);
    return Plan({function.forward, function.coefficients}, spec);
  };
  const auto gradient = [=](const GradientContext& context) {
    const Differentiable function = describe(context.result.node().attributes);
    const auto [alpha, beta] = function.coefficients;
    return std::vector{
        call_op("UnaryBackward", BackwardOptions{function.backward, alpha, beta}, context.dy(),
                function.saved == Saved::input ? context.input(0) : context.output())};
  };
  return add_broadcasting_op(registry, name, summary, 1, plan)
      .dtypes(floating_dtypes)
      .set<FGradient>(gradient);
}

Op& add_unary(Registry& registry, const char* name, const char* summary,
              const Differentiable& function) {
  return add_unary(registry, name, summary, [=](const Attributes&) { return function; });
}

template <class Options>
void add_with_options(Registry& registry, const char* name, const char* summary,
                      std::vector<AttributeField> fields, Differentiable (*describe)(Options)) {
  add_unary(registry, name, summary, [=](const Attributes& attributes) {
    return describe(std::any_cast<Options>(attributes));
  }).template options<Options>(std::move(fields));
}

void add_arithmetic(Registry& registry) {
  add_unary(registry, "Neg", "-x", UnaryOp::neg)
      .dtypes(numeric_dtypes)
      .set<FGradient>(gradient_from([](const GradientContext& c) { return -c.dy(); }));
  add_unary(registry, "Abs", "The absolute value", {UnaryOp::abs, BackwardOp::abs, Saved::input})
      .dtypes(numeric_dtypes);
  add_unary(registry, "Sign", "-1, 0 or 1", UnaryOp::sign)
      .dtypes(numeric_dtypes)
      .set<FGradient>(zero_gradient);
  add_unary(registry, "Floor", "Rounds down", UnaryOp::floor).set<FGradient>(zero_gradient);
  add_unary(registry, "Ceil", "Rounds up", UnaryOp::ceil).set<FGradient>(zero_gradient);
  add_unary(registry, "Round", "Rounds to the nearest integer, ties to even", UnaryOp::round)
      .set<FGradient>(zero_gradient);
  add_unary(registry, "Reciprocal", "1 / x",
            {UnaryOp::reciprocal, BackwardOp::reciprocal, Saved::output});
  add_unary(registry, "Sqrt", "The square root", {UnaryOp::sqrt, BackwardOp::sqrt, Saved::output});
  add_unary(registry, "Exp", "e to the power x", UnaryOp::exp)
      .set<FGradient>(gradient_from([](const GradientContext& c) { return c.dy() * c.output(); }));
  add_unary(registry, "Log", "The natural logarithm", UnaryOp::log)
      .set<FGradient>(gradient_from([](const GradientContext& c) { return c.dy() / c.input(0); }));
  add_unary(registry, "Sin", "The sine", {UnaryOp::sin, BackwardOp::sin, Saved::input});
  add_unary(registry, "Cos", "The cosine", {UnaryOp::cos, BackwardOp::cos, Saved::input});
  add_unary(registry, "Erf", "The error function", {UnaryOp::erf, BackwardOp::erf, Saved::input});
  add_unary(registry, "IsNaN", "Whether an element is NaN", UnaryOp::is_nan)
      .set<FInferType>(infer_bool);
  add_unary(registry, "Not", "Whether an element is false or 0", UnaryOp::logical_not)
      .dtypes(all_dtypes)
      .set<FInferType>(infer_bool);
}

void add_activations(Registry& registry) {
  add_unary(registry, "Relu", "max(x, 0)", {UnaryOp::relu, BackwardOp::relu, Saved::output})
      .dtypes(numeric_dtypes);
  add_unary(registry, "Sigmoid", "1 / (1 + exp(-x))",
            {UnaryOp::sigmoid, BackwardOp::sigmoid, Saved::output});
  add_unary(registry, "Tanh", "The hyperbolic tangent",
            {UnaryOp::tanh, BackwardOp::tanh, Saved::output});
  add_unary(registry, "Softplus", "log(1 + exp(x))",
            {UnaryOp::softplus, BackwardOp::softplus, Saved::input});
  add_unary(registry, "Mish", "x * tanh(softplus(x))",
            {UnaryOp::mish, BackwardOp::mish, Saved::input});
  add_unary(registry, "Silu", "x * sigmoid(x)", {UnaryOp::silu, BackwardOp::silu, Saved::input});
  add_unary(registry, "HardSwish", "x * clip(x / 6 + 1 / 2, 0, 1)",
            {UnaryOp::hard_swish, BackwardOp::hard_swish, Saved::input});
}

Differentiable describe_leaky_relu(LeakyReluOptions options) {
  return {UnaryOp::leaky_relu, BackwardOp::leaky_relu, Saved::input, {options.alpha}};
}

Differentiable describe_selu(SeluOptions options) {
  return {UnaryOp::elu, BackwardOp::elu, Saved::input, {options.alpha, options.gamma}};
}

Differentiable describe_elu(EluOptions options) { return describe_selu({options.alpha, 1}); }

Differentiable describe_hard_sigmoid(HardSigmoidOptions options) {
  return {UnaryOp::hard_sigmoid,
          BackwardOp::hard_sigmoid,
          Saved::output,
          {options.alpha, options.beta}};
}

Differentiable describe_gelu(GeluOptions options) {
  if (options.approximate == GeluApproximation::tanh) {
    return {UnaryOp::gelu_tanh, BackwardOp::gelu_tanh, Saved::input};
  }
  return {UnaryOp::gelu, BackwardOp::gelu, Saved::input};
}

void add_activations_with_options(Registry& registry) {
  add_with_options(registry, "LeakyRelu", "x, times alpha if it is negative",
                   {{"alpha", &LeakyReluOptions::alpha}}, describe_leaky_relu);
  add_with_options(registry, "Elu", "x if it is positive, and otherwise alpha * (exp(x) - 1)",
                   {{"alpha", &EluOptions::alpha}}, describe_elu);
  add_with_options(registry, "Selu", "gamma * elu(x)",
                   {{"alpha", &SeluOptions::alpha}, {"gamma", &SeluOptions::gamma}}, describe_selu);
  add_with_options(registry, "HardSigmoid", "clip(alpha * x + beta, 0, 1)",
                   {{"alpha", &HardSigmoidOptions::alpha}, {"beta", &HardSigmoidOptions::beta}},
                   describe_hard_sigmoid);
  add_with_options(registry, "Gelu", "x times the normal probability of a value below x",
                   {{"approximate", &GeluOptions::approximate}}, describe_gelu);
}

Plan plan_backward(const KernelSpec& spec) {
  const auto& options = spec.options<BackwardOptions>();
  return {{options.function, {options.alpha, options.beta}}, spec};
}

Plan plan_cast(const KernelSpec& spec) {
  Plan plan({UnaryOp::identity}, spec);
  const DType from = plan.dtypes[0];
  if (is_integer(from) && is_floating(plan.output)) {
    // The way must be exact, so that the value is rounded once. Float32 is the fastest.
    if (size_of(from) <= 2) {
      plan.compute = DType::float32;
    } else if (size_of(plan.output) == 2) {
      plan.compute = DType::float64;
    }
  }
  return plan;
}

}  // namespace
}  // namespace elementwise

void register_unary(Registry& registry) {
  using namespace elementwise;
  add_arithmetic(registry);
  add_activations(registry);
  add_activations_with_options(registry);

  add_broadcasting_op(registry, "UnaryBackward",
                      "The gradient of a function of one element, from dy and its input or output",
                      2, plan_backward)
      .dtypes(floating_dtypes)
      .options<BackwardOptions>({{"function", &BackwardOptions::function},
                                 {"alpha", &BackwardOptions::alpha},
                                 {"beta", &BackwardOptions::beta}})
      .set<FInferType>(infer_common_type);

  add_broadcasting_op(registry, "Cast", "The elements converted to another type", 1, plan_cast)
      .options<CastOptions>({{"to", &CastOptions::to}})
      .set<FRole>(Role::cast)
      .set<FSimplify>(skip_if_same_type)
      .set<FInferType>([](const InferContext& context) {
        return std::vector{context.options<CastOptions>().to};
      })
      .set<FGradient>(
          gradient_from([](const GradientContext& c) { return cast_like(c.dy(), c.input(0)); }));
}

}  // namespace tarn
