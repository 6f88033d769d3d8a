#pragma once

// From an operator's FReducePlan to its FCompute, on any device.

#include <functional>

#include "ops/add_request.h"
#include "ops/reduce/plan.h"

namespace tarn::reduce {

using PreparePlan = std::function<Kernel(const Plan&, int threads)>;

/// Adds to a device's engine what it leaves out: clearing the tails of a blocked result, and adding
/// to a result that its accumulators cannot hold.
PrepareFunction compute_with(const PreparePlan& prepare, const FReducePlan::Value& plan_of);

/// Gives an operator its CPU kernel, and the FReducePlan from which a GPU makes its own.
Op& run_on_engine(Op& op, const FReducePlan::Value& plan);

}  // namespace tarn::reduce
