#pragma once

#include "ops/conv/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::cpu {

/// FCompute<Cpu> of "Conv" and its backward operators, for float64.
Kernel prepare_float64_conv(conv_plan::Pass pass, const KernelSpec& spec);

}  // namespace tarn::cpu
