#pragma once

// A transposed convolution is the input gradient of an ordinary one, its adjoint, which takes the
// result back to the shape of x with the same weights.

#include <span>

#include "tarn/graph/inference.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/conv_transpose.h"

namespace tarn::conv_plan {

/// Checks (x, weights) and perhaps a bias, and gives the output as far as they are known.
ValueType transposed_output_type(const ConvTransposeOptions& options,
                                 std::span<const ValueType> operands);

/// For operands that inference has accepted, and whose spatial sizes are known.
ConvOptions adjoint_options(const ConvTransposeOptions& options, const Shape& x,
                            const Shape& weights);

}  // namespace tarn::conv_plan
