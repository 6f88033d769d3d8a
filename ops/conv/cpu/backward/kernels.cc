#include "ops/conv/cpu/backward/kernels.h"

#include "ops/conv/cpu/backward/input_gradient.h"
#include "ops/conv/cpu/backward/weight_gradient.h"
#include "ops/conv/cpu/float64.h"
#include "ops/conv/other_layout.h"
#include "ops/matmul/cpu/widening.h"
#include "ops/steps.h"

namespace tarn::cpu {

using conv_plan::Pass;

Kernel prepare_conv_backward(Pass pass, const KernelSpec& spec) {
  const auto again = [pass](const KernelSpec& other) { return prepare_conv_backward(pass, other); };
  if (conv_plan::has_no_terms(spec)) return prepare_empty_sums(spec);
  const conv_plan::Plan plan = make_plan(pass, spec);
  if (plan.dtype == DType::float64) return prepare_float64_conv(pass, spec);
  if (plan.dtype != DType::float32)
    return prepare_widened(spec, again, pass == Pass::input_gradient ? 1 : 2);
  if (!plan.channels_last) return prepare_in_other_layout(pass, spec, again);
  if (pass == Pass::input_gradient) {
    return prepare_input_gradient(plan, spec.requests[0], spec.threads);
  }
  if (spec.requests[0] == Request::add) return adding_through_scratch(again)(spec);
  return prepare_weight_gradient(plan, spec.threads);
}

}  // namespace tarn::cpu
