#pragma once

#include "tarn/graph/model.h"

namespace tarn::nn {

/// For a model that was exported with one batch size, as many are: the same model, on the same
/// Variables, with "batch" as the first axis of each input. Reshapes that spell out the old size
/// follow. Throws if an output would keep that size.
Model with_any_batch(const Model& model);

}  // namespace tarn::nn
