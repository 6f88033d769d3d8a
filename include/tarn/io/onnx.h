#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "tarn/core/tensor.h"
#include "tarn/graph/model.h"
#include "tarn/io/onnx_table.h"

namespace tarn {

struct OnnxOptions {
  OnnxTable operators = OnnxTable::standard();
  /// Any values of the graph, in place of the file's outputs. All that they do not need is dropped,
  /// inputs too, and need not be supported.
  std::vector<std::string> outputs{};
  /// Where weights in external files are. By default the model's folder; bytes have no default.
  std::filesystem::path external_data_folder{};
  /// For a file that was exported in training mode: its batch norms and dropouts then evaluate, and
  /// train only under a Trainer.
  bool ignore_training_mode = false;
};

/// Loads an ONNX model, which then needs none of its files. Weights become parameters, running
/// statistics buffers, and the other initializers constants.
/// A model that Tarn cannot run is refused, with all that it lacks in one message.
Model load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {});
/// The same, from a file's bytes. The model keeps no reference to them.
Model load_onnx(std::span<const std::byte> bytes, const OnnxOptions& options = {});

struct OnnxSaveOptions {
  OnnxTable operators = OnnxTable::standard();
  /// Puts the weights beside the model, in `<path>.data`, as happens anyway past 2 GiB.
  bool external_data = false;
};

/// Writes a model with its current weights, in `onnx_export_opset`. Throws if it uses something
/// that ONNX has no equivalent of. The file appears whole or not at all.
void save_onnx(const Model& model, const std::filesystem::path& path,
               const OnnxSaveOptions& options = {});

/// Loads a serialised TensorProto, such as the `input_0.pb` of an ONNX test folder.
Tensor load_onnx_tensor(const std::filesystem::path& path);

}  // namespace tarn
