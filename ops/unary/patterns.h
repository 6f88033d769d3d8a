#pragma once

#include <vector>

#include "tarn/graph/rewrite.h"

namespace tarn::elementwise {

/// The FSimplify of Mul. It finds the activations that exporters spell out as products: SiLU,
/// HardSwish and GELU.
std::vector<Symbol> find_gated_activation(const RewriteContext& context);

}  // namespace tarn::elementwise
