#pragma once

// A model's parameters and buffers in safetensors files, by name, as PyTorch's `state_dict`.

#include <filesystem>
#include <string>
#include <vector>

#include "tarn/graph/model.h"

namespace tarn::nn {

/// Where a file and a model differ.
struct WeightReport {
  /// Variables that the file lacks.
  std::vector<std::string> missing{};
  /// Variables that it has in another shape, or as another kind of number.
  std::vector<std::string> mismatched{};
  /// Tensors for which the model has no Variable, apart from PyTorch's "num_batches_tracked".
  std::vector<std::string> unused{};
};

struct LoadWeightsOptions {
  /// If any Variable is missing or mismatched, load nothing, and throw an Error that lists them.
  bool strict = true;
};

/// Converts between floating-point types. It also takes the weights from a Trainer's checkpoint.
WeightReport load_weights(const Model& model, const std::filesystem::path& path,
                          const LoadWeightsOptions& options = {});

void save_weights(const Model& model, const std::filesystem::path& path);

}  // namespace tarn::nn
