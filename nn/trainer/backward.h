#pragma once

#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::nn {

/// The gradients of `loss`. One is undefined if the loss does not read that value, or only behind
/// `stop_gradient`. Any other that would be zero is an Error.
std::vector<Symbol> backward(const Symbol& loss, const std::vector<Symbol>& values);

}  // namespace tarn::nn
