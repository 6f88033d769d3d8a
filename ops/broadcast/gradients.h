#pragma once

#include <vector>

#include "tarn/graph/gradient.h"
#include "tarn/ops/binary_op.h"

namespace tarn::elementwise {

/// For the functions that give numbers, not bool.
FGradient::Value binary_gradient(BinaryOp op);
std::vector<Symbol> where_gradient(const GradientContext& context);
std::vector<Symbol> clip_gradient(const GradientContext& context);
/// For the operators that only repeat their first input.
std::vector<Symbol> repeat_gradient(const GradientContext& context);

}  // namespace tarn::elementwise
