#pragma once

#include <vector>

#include "tarn/graph/gradient.h"
#include "tarn/graph/symbol.h"
#include "tarn/ops/registry.h"

namespace tarn {

/// The gradient of `outputs` with respect to each of the given values, as more graph.
/// `seeds` holds the gradient of each output; where none is given, it is all ones.
inline std::vector<Symbol> gradients(const std::vector<Symbol>& outputs,
                                     const std::vector<Symbol>& with_respect_to,
                                     const std::vector<Symbol>& seeds = {}) {
  return differentiate(default_registry(), outputs, with_respect_to, seeds);
}

}  // namespace tarn
