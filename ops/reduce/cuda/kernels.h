#pragma once

#include "ops/reduce/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::reduce::gpu {

/// A kernel that reads the plan's operands from its first inputs and gives its first output. The
/// plan must have results, and its request must not be `null`.
Kernel prepare(const Plan& plan);

}  // namespace tarn::reduce::gpu
