#pragma once

// What the files that register the reductions share.

#include <vector>

#include "ops/reduce/plan.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/kernel.h"
#include "tarn/graph/op.h"

namespace tarn::reduce {

/// Makes an operator run on the reduce engine, on every device.
Op& run_on_engine(Op& op, const FReducePlan::Value& plan);

/// The functions of a fused reduce need not give 0 for zeros. This makes its kernel, on any device,
/// clear the tails of a blocked result. It leaves those of the other operators as they are.
Kernel with_clear_tails(Kernel kernel, const KernelSpec& spec);

/// SumTo, FusedReduce and DivideByCount, which take the shape of their result from an input.
void register_reductions_to_shape(Registry& registry);

/// The gradient of the tensor that is reduced. It is undefined, so zero, for argmax and argmin.
Symbol reduction_gradient(Reduction reduction, const GradientContext& context);

std::vector<Symbol> fused_gradient(const GradientContext& context);

}  // namespace tarn::reduce
