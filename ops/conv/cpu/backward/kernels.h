#pragma once

#include <vector>

#include "ops/conv/plan.h"
#include "tarn/graph/rewrite.h"

namespace tarn::cpu {

/// FCompute<Cpu> of Conv's backward operators.
Kernel prepare_conv_backward(conv_plan::Pass pass, const KernelSpec& spec);

/// FAbsorb of "ConvBackwardInput": it adds its result to another gradient of the same value.
std::vector<Symbol> absorb_into_input_gradient(const RewriteContext& reader, std::size_t input);

/// Its FLower, for fixed weights, as those of a transposed convolution are.
std::vector<Symbol> pack_input_gradient_weights(const RewriteContext& context);

}  // namespace tarn::cpu
