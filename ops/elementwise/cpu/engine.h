#pragma once

#include "ops/elementwise/plan.h"

namespace tarn::elementwise::cpu {

/// The kernel reads the call's first inputs as the plan's operands.
Kernel prepare(const Plan& plan, int threads);

}  // namespace tarn::elementwise::cpu
