// FCompute<Gpu> of Conv and its backward operators.

#include <cuda_runtime.h>

#include "ops/conv/cuda/kernels.h"
#include "ops/conv/other_layout.h"
#include "ops/cuda/families.h"
#include "ops/steps.h"

namespace tarn::gpu {
namespace {

using conv_plan::Pass;

Kernel prepare(Pass pass, const KernelSpec& spec) {
  if (pass != Pass::forward && conv_plan::has_no_terms(spec)) return prepare_empty_sums(spec);
  const conv_plan::Plan plan = make_plan(pass, spec);
  const auto again = [pass](const KernelSpec& other) { return prepare(pass, other); };
  const Kernel fallback = plan.channels_last ? prepare_in_other_layout(pass, spec, again)
                                             : prepare_direct_conv(pass, plan, spec);
#ifdef TARN_CUDA_STAND_IN
  return fallback;
#else
  return prepare_cudnn_conv(pass, plan, spec, fallback);
#endif
}

}  // namespace

void register_conv(Registry& registry) {
  const auto add = [&](const char* op, Pass pass) {
    registry.at(op).set<FCompute<Gpu>>([=](const KernelSpec& spec) { return prepare(pass, spec); });
  };
  add("Conv", Pass::forward);
  add("ConvBackwardInput", Pass::input_gradient);
  add("ConvBackwardWeights", Pass::weight_gradient);
}

}  // namespace tarn::gpu
