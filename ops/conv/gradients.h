#pragma once

// Conv and ConvTranspose are linear in the input and in the weights. So each, with its two backward
// operators, is closed under differentiation.

#include <vector>

#include "ops/conv/plan.h"
#include "tarn/graph/gradient.h"

namespace tarn::conv_plan {

/// The names of the operators of one family, in the order of Pass.
struct Family {
  const char* forward;
  const char* input_gradient;
  const char* weight_gradient;
};

inline constexpr Family ordinary{"Conv", "ConvBackwardInput", "ConvBackwardWeights"};
inline constexpr Family transposed{"ConvTranspose", "ConvTransposeBackwardInput",
                                   "ConvTransposeBackwardWeights"};

/// FGradient of one operator of a family. `layout` is that of its options.
std::vector<Symbol> gradient_of(const Family& family, Pass pass, const Layout& layout,
                                const GradientContext& context);

}  // namespace tarn::conv_plan
