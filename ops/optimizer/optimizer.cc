// The SgdUpdate, AdamUpdate and CheckGradient operators.

#include "tarn/ops/optimizer.h"

#include <bit>

#include "core/fail.h"
#include "ops/families.h"
#include "ops/optimizer/plan.h"
#include "ops/require_like.h"

namespace tarn {
namespace optimizers {

Plan make_plan(const KernelSpec& spec) {
  Plan plan{.rule = static_cast<Rule>(spec.inputs.size() - state_input),
            .dtype = spec.inputs[weights_input].dtype,
            .size = spec.inputs[weights_input].size()};
  if (plan.rule == Rule::adam) {
    const auto& options = spec.options<AdamUpdateOptions>();
    plan.rate_scale = options.rate_scale;
    (options.decoupled ? plan.decay_in_weights : plan.decay_in_gradient) = options.weight_decay;
    plan.beta1 = options.beta1;
    plan.beta2 = options.beta2;
    plan.epsilon = options.epsilon;
  } else {
    const auto& options = spec.options<SgdUpdateOptions>();
    plan.rate_scale = options.rate_scale;
    plan.decay_in_gradient = options.weight_decay;
    plan.beta1 = options.momentum;
    plan.nesterov = options.nesterov;
  }
  return plan;
}

Kernel gradient_check_kernel(std::string name, std::function<void(const KernelCall&)> run) {
  const auto explain = [](std::int64_t bits) {
    const auto value = std::bit_cast<double>(bits);
    if (std::isnan(value)) return std::string("the gradient is not finite: it holds NaN");
    return fmt::format("the gradient{} is not finite: it holds {:g}",
                       std::isinf(value) ? "" : "'s square", value);
  };
  return {.run = std::move(run), .name = std::move(name), .explain_failure = explain};
}

namespace {

void require_non_negative(const char* name, double value) {
  if (!std::isfinite(value) || value < 0) {
    fail("{} must be finite and at least 0, but is {}", name, value);
  }
}

void require_fraction(const char* name, double value) {
  require_non_negative(name, value);
  if (value >= 1) fail("{} must be below 1, but is {}", name, value);
}

void check(const SgdUpdateOptions& options, const InferContext& context) {
  require_non_negative("momentum", options.momentum);
  if (options.nesterov && options.momentum == 0) fail("nesterov needs a momentum above 0");
  if (options.momentum != 0 && context.inputs.size() == state_input) {
    fail("a momentum of {} needs a velocity", options.momentum);
  }
}

void check(const AdamUpdateOptions& options, const InferContext&) {
  require_fraction("beta1", options.beta1);
  require_fraction("beta2", options.beta2);
  require_non_negative("epsilon", options.epsilon);
  if (options.epsilon == 0) fail("epsilon must be above 0, or a zero gradient would give NaN");
}

/// An update has no result, so its one output is empty.
template <class Options>
std::vector<Shape> infer_shape(const InferContext& context) {
  const auto& options = context.options<Options>();
  check(options, context);
  require_non_negative("weight_decay", options.weight_decay);
  require_non_negative("rate_scale", options.rate_scale);
  const DType precise = context.dtype(0) == DType::float64 ? DType::float64 : DType::float32;
  const ValueType like_weights{context.shape(0), precise};
  require_like("the gradient", context.inputs[gradient_input], like_weights);
  require_like("the controls", context.inputs[controls_input], {{2}, DType::float64});
  require_like("the gradient's scale", context.inputs[scale_input], {{}, DType::float64});
  for (const ValueType& state : context.inputs.subspan(state_input)) {
    require_like("the state", state, like_weights);
  }
  return {Shape{0}};
}

template <class Options>
Op& add_update(Registry& registry, const char* name, const char* summary,
               std::vector<AttributeField> fields) {
  fields.emplace_back("weight_decay", &Options::weight_decay);
  fields.emplace_back("rate_scale", &Options::rate_scale);
  Op& op = registry.add(name, summary).dtypes(floating_dtypes);
  op.options<Options>(std::move(fields));
  return op.set<FInferShape>(infer_shape<Options>)
      .template set<FMutateInputs>({weights_input, state_input, state_input + 1})
      .template set<FCompute<Cpu>>(
          [](const KernelSpec& spec) { return cpu::prepare(make_plan(spec), spec.threads); });
}

}  // namespace
}  // namespace optimizers

void register_optimizer(Registry& registry) {
  using namespace optimizers;
  add_update<SgdUpdateOptions>(
      registry, "SgdUpdate", "One step of SGD, in place",
      {{"momentum", &SgdUpdateOptions::momentum}, {"nesterov", &SgdUpdateOptions::nesterov}})
      .inputs(state_input, state_input + 1);
  add_update<AdamUpdateOptions>(registry, "AdamUpdate", "One step of Adam or AdamW, in place",
                                {{"beta1", &AdamUpdateOptions::beta1},
                                 {"beta2", &AdamUpdateOptions::beta2},
                                 {"epsilon", &AdamUpdateOptions::epsilon},
                                 {"decoupled", &AdamUpdateOptions::decoupled}})
      .inputs(state_input + 2);
  // As an update that writes nothing, it runs once all gradients are there. An ordinary reader
  // would make the schedule compute the largest of them early, and keep them through the backward
  // pass.
  registry.add("CheckGradient", "Stops the later updates if a gradient or its square is not finite")
      .dtypes(std::array{DType::float32, DType::float64})
      .set<FMutateInputs>({})
      .set<FInferShape>([](const InferContext&) { return std::vector{Shape{0}}; })
      .set<FCompute<Cpu>>(cpu::prepare_gradient_check);
}

}  // namespace tarn
