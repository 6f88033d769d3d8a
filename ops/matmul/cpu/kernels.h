#pragma once

#include "ops/matmul/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::cpu {

/// FCompute<Cpu> of "MatMul" and its backward operators.
Kernel prepare_matmul(matmul_plan::Pass pass, const KernelSpec& spec);

}  // namespace tarn::cpu
