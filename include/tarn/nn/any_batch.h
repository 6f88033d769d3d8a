#pragma once

#include "tarn/graph/model.h"

namespace tarn::nn {

/// For a model that was exported with one batch size, as many are: the same model, on the same
/// Variables, with "batch" as the first axis of the inputs that have that size. Reshapes and
/// resizes that spell it out follow. Throws if any other node depends on it.
Model with_any_batch(const Model& model);

}  // namespace tarn::nn
