#pragma once

// Reductions along the last axis alone, where a warp or part of one is enough for each row. They
// need none of the engine's tiles and folds, which cost more than such a row does.

#include <optional>

#include "ops/reduce/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::reduce::gpu {

/// Nothing, if the plan is for the engine.
std::optional<Kernel> prepare_rows(const Plan& plan);

}  // namespace tarn::reduce::gpu
