#pragma once

// What the convolution operators share.

#include <vector>

#include "tarn/graph/gradient.h"

namespace tarn::conv_plan {

/// Adds an operator on floating-point values whose options are ConvOptions.
Op& add_op(Registry& registry, const char* name, const char* summary);

/// FGradient of "Conv".
std::vector<Symbol> gradient(const GradientContext& context);

}  // namespace tarn::conv_plan
