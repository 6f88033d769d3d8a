#pragma once

#include <vector>

#include "tarn/nn/data.h"

namespace tarn::nn {

/// A batch as a Trainer takes it. One without targets is for an Objective that has none.
inline std::vector<Tensor> tensors_of(const Batch& batch) {
  if (!batch.targets.defined()) return {batch.inputs};
  return {batch.inputs, batch.targets};
}

}  // namespace tarn::nn
