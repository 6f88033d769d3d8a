#pragma once

// What several subcommands do to get a model ready to run.

#include <string>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "tarn/runtime/executor.h"

namespace tarn::cli {

Model load_model(const ModelArguments& model);

/// Throws at once if the device cannot be used.
ExecutorOptions executor_options(const TargetArguments& target);

/// Sorts the NAME=VALUE arguments of `option` by the value that they name, with an empty string
/// where none is given. If there is only one value, its name may be left out.
std::vector<std::string> assign_by_name(std::string_view option,
                                        const std::vector<std::string>& arguments,
                                        const std::vector<Symbol>& values);

/// Reads sizes such as "1x3x224x224".
Dims parse_sizes(std::string text);

/// The inputs' types, from --shape and from the model. A first axis that is left open gets size 1.
std::vector<TensorType> input_types(const Model& model, const std::vector<std::string>& shapes);

/// A model that also gives the gradients of its floating-point inputs, after its own outputs.
/// `seeds` has the gradient of each output, or an undefined tensor for ones. Each that is defined
/// becomes one more input of the model, and is appended to `inputs`.
Model with_gradients(const Model& model, const std::vector<Tensor>& seeds,
                     std::vector<Tensor>& inputs);

}  // namespace tarn::cli
