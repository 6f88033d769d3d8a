#pragma once

#include <vector>

#include "tarn/graph/model.h"

namespace tarn::fuzz {

/// Numbers converted to the element type. There must be one for each element.
Tensor tensor_of(const TensorType& type, const std::vector<double>& values);

/// Binds a model and, if it is small, runs it: optimised and not, backward, and saved and loaded
/// again. Throws Error if the model is refused, and aborts if those runs contradict each other.
void exercise(const Model& model);

}  // namespace tarn::fuzz
