#pragma once

// What the files that register the reductions share.

#include <vector>

#include "ops/reduce/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/op.h"

namespace tarn::reduce {

/// Makes an operator run on the reduce engine, on every device.
Op& run_on_engine(Op& op, const FReducePlan::Value& plan);

/// SumTo, FusedReduce and DivideByCount, which take the shape of their result from an input.
void register_reductions_to_shape(Registry& registry);

/// The gradient of the reduced tensor, for all but argmax and argmin.
Symbol reduction_gradient(Reduction reduction, const GradientContext& context);

}  // namespace tarn::reduce
