#pragma once

#include <cstddef>
#include <vector>

#include "tarn/graph/rewrite.h"

namespace tarn::norms {

/// Div's FSimplify: `d / sqrt(mean(d * d) + epsilon)`, where d is `x - mean(x)`, is a LayerNorm.
std::vector<Symbol> find_layer_norm(const RewriteContext& context);

/// LayerNorm's FAbsorb, for a fixed factor or term that follows it.
std::vector<Symbol> absorb_scale_or_bias(const RewriteContext& reader, std::size_t input);

}  // namespace tarn::norms
