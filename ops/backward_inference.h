#pragma once

#include "core/fail.h"
#include "tarn/graph/inference.h"

namespace tarn {

/// Gives its inference to a backward operator whose first input is the gradient of an output of
/// type `forward_output`. The result is like the input `target`, whose elements are not read.
inline void infer_as_gradient_of(Op& op, int target,
                                 ValueType (*forward_output)(const InferContext&)) {
  op.set<FShapeOnlyInputs>([=](const Attributes&) { return std::vector{target}; });
  op.set<FInferShape>([=](const InferContext& context) {
    const ValueType& dy = context.inputs[0];
    const ValueType output = forward_output(context);
    if (dy.dtype != output.dtype || !dy.shape.may_equal(output.shape)) {
      fail("the output's gradient must be {}, but is {}", output, dy);
    }
    return std::vector{context.shape(target)};
  });
}

}  // namespace tarn
