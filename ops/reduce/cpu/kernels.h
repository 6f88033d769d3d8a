#pragma once

#include "ops/reduce/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::reduce::cpu {

/// A kernel that reads the plan's operands from its first inputs and gives its first output. The
/// plan must have results, and its request must not be `null`.
Kernel prepare(Plan plan, int threads);

}  // namespace tarn::reduce::cpu
