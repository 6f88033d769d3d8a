#pragma once

// What the files that register the reductions share.

#include <vector>

#include "tarn/graph/gradient.h"
#include "tarn/graph/op.h"
#include "tarn/ops/reduce_options.h"

namespace tarn::reduce {

/// SumTo, FusedReduce and DivideByCount, which take the shape of their result from an input.
void register_reductions_to_shape(Registry& registry);

/// The gradient of the tensor that is reduced. It is undefined, so zero, for argmax and argmin.
Symbol reduction_gradient(Reduction reduction, const GradientContext& context);

/// One of FusedReduce's functions as an ordinary operator. Throws if there is none.
Symbol apply_unfused(BinaryOp function, const Symbol& a, const Symbol& b);

std::vector<Symbol> fused_gradient(const GradientContext& context);

}  // namespace tarn::reduce
