#include "ops/norm/plan.h"

#include "tarn/ops/norm.h"

namespace tarn::norms {

Plan::Plan(const Problem& problem, const KernelSpec& spec) : Problem(problem) {
  const std::int64_t count = is_layer ? channels : rows * group_size * inner;
  weight = count == 0 ? 0 : 1 / static_cast<double>(count);
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) inputs_[i].dtype = spec.inputs[i].dtype;
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    outputs_[i] = {nullptr, spec.outputs[i].dtype, spec.requests[i] == Request::add};
    is_wanted_[i] = spec.requests[i] != Request::null;
  }
}

Operands Plan::operands(const KernelCall& call) const {
  auto in = inputs_;
  auto out = outputs_;
  for (std::size_t i = 0; i < call.inputs.size(); ++i)
    in[i].data = const_cast<void*>(call.inputs[i]);
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (is_wanted_[i]) out[i].data = call.outputs[i];
  }
  if (step == Step::forward) return {in[0], in[1], in[2], out[1], out[2], {}, out[0], {}, {}};
  return {in[0], in[1], in[2], in[3], in[4], in[5], out[0], out[1], out[2]};
}

Op& add_planned_op(Registry& registry, const char* name, const char* summary, FPlan::Value plan) {
  return registry.add(name, summary)
      .dtypes(floating_dtypes)
      .set<FInplaceOption>({{x_input, 0}, {other_input, 0}})
      .set<FCompute<Cpu>>([plan](const KernelSpec& spec) {
        const Plan made = plan(spec);
        return (made.is_layer ? cpu::prepare_layers : cpu::prepare_channels)(made, spec.threads);
      })
      .set<FPlan>(std::move(plan));
}

Update::Update(const KernelSpec& spec)
    : running_mean{nullptr, spec.inputs[0].dtype},
      running_variance{nullptr, spec.inputs[1].dtype},
      mean{nullptr, spec.inputs[2].dtype},
      variance{nullptr, spec.inputs[3].dtype},
      channels(spec.inputs[0].size()),
      count(static_cast<double>(spec.inputs[4].size()) /
            static_cast<double>(max_of<std::int64_t>(channels, 1))),
      momentum(spec.options<BatchNormOptions>().momentum) {}

Update Update::on(const KernelCall& call) const {
  Update bound = *this;
  bound.running_mean.data = call.state<void>(0);
  bound.running_variance.data = call.state<void>(1);
  bound.mean.data = const_cast<void*>(call.inputs[2]);
  bound.variance.data = const_cast<void*>(call.inputs[3]);
  return bound;
}

}  // namespace tarn::norms
