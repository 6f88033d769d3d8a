// FCompute<Gpu> of Conv and its backward operators.

#include <cuda_runtime.h>

#include "ops/conv/cuda/kernels.h"
#include "ops/cuda/families.h"

namespace tarn::gpu {
namespace {

using conv_plan::Pass;

Kernel prepare(Pass pass, const KernelSpec& spec) {
  const conv_plan::Plan plan = make_plan(pass, spec);
  const Kernel direct = prepare_direct_conv(pass, plan, spec);
#ifdef TARN_CUDA_STAND_IN
  return direct;
#else
  return prepare_cudnn_conv(pass, plan, spec, direct);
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
