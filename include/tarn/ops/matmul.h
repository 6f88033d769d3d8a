#pragma once

#include "tarn/ops/registry.h"

namespace tarn {

/// NumPy's `matmul`: the last two axes are matrices, and the axes before them broadcast. A vector
/// is a row on the left and a column on the right.
template <Operand A, Operand B>
ResultOf<A, B> matmul(const A& a, const B& b) {
  return call_op("MatMul", {}, a, b);
}

}  // namespace tarn
