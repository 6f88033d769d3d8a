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

/// The gradient of the tensor that is reduced. It is undefined, so zero, for argmax and argmin.
Symbol reduction_gradient(Reduction reduction, const GradientContext& context);

std::vector<Symbol> fused_gradient(const GradientContext& context);

}  // namespace tarn::reduce
