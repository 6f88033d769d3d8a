#include "ops/reduce/engine.h"

#include <algorithm>
#include <array>
#include <utility>

#include "graph/launch.h"
#include "ops/reduce/cpu/kernels.h"
#include "tarn/ops/unary.h"

namespace tarn::reduce {
namespace {

/// Zero tails reduce to zero, but the functions of a fused reduce need not keep them so.
bool may_fill_tails(const Plan& plan, const KernelSpec& spec) {
  const TensorType& output = spec.outputs[0];
  return output.layout.is_blocked() && output.logical_shape().product() < output.size() &&
         (plan.operands > 1 || !spec.inputs[0].layout.is_blocked());
}

/// An element-wise operator clears the tails of its output, so one that changes nothing else runs
/// on it in place.
Kernel then_clear_tails(Kernel kernel, const KernelSpec& spec) {
  const Attributes same_type = CastOptions{spec.outputs[0].dtype};
  const std::array requests{Request::write};
  const std::array<Tensor, 1> values;
  const Kernel clear = prepare_kernel(
      default_registry().at("Cast"),
      {same_type, spec.outputs, spec.outputs, requests, values, spec.device, spec.threads});
  kernel.scratch_bytes = std::max(kernel.scratch_bytes, clear.scratch_bytes);
  kernel.run = [first = std::move(kernel.run), second = clear.run](KernelCall call) {
    first(call);
    const void* const output = call.outputs[0];
    call.inputs = {&output, 1};
    second(call);
  };
  return kernel;
}

bool can_add(const Plan& plan) {
  return !finds_position(plan.reduction) &&
         is_floating(plan.accumulator) == is_floating(plan.result_dtype);
}

}  // namespace

PrepareFunction compute_with(const PreparePlan& prepare, const FReducePlan::Value& plan_of) {
  return [=](const KernelSpec& spec) {
    const Plan plan = plan_of(spec);
    if (plan.request == Request::add && !can_add(plan)) {
      return adding_through_scratch(compute_with(prepare, plan_of))(spec);
    }
    Kernel kernel = prepare(plan, spec.threads);
    return may_fill_tails(plan, spec) ? then_clear_tails(std::move(kernel), spec)
                                      : std::move(kernel);
  };
}

Op& run_on_engine(Op& op, const FReducePlan::Value& plan) {
  return op.set<FReducePlan>(plan).set<FCompute<Cpu>>(compute_with(cpu::prepare, plan));
}

}  // namespace tarn::reduce
