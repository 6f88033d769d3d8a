#pragma once

// MatMul's rules for float32 on the CPU.

#include "tarn/graph/op.h"

namespace tarn::cpu {

/// Lets it take in a bias, a residual and an activation, and pack fixed weights.
void add_matmul_rules(Op& matmul);

}  // namespace tarn::cpu
