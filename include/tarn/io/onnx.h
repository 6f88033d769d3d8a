#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "tarn/core/tensor.h"
#include "tarn/graph/model.h"
#include "tarn/io/onnx_table.h"

namespace tarn {

struct OnnxOptions {
  OnnxTable operators = OnnxTable::standard();
};

/// Loads an ONNX model. Floating-point initializers become parameters, and the others constants.
/// A model that Tarn cannot run is refused, with all that it lacks in one message.
Model load_onnx(const std::filesystem::path& path, const OnnxOptions& options = {});
/// The same, from a file's bytes. The model keeps no reference to them.
Model load_onnx(std::span<const std::byte> bytes, const OnnxOptions& options = {});

/// Loads a serialised TensorProto, such as the `input_0.pb` of an ONNX test folder.
Tensor load_onnx_tensor(const std::filesystem::path& path);

}  // namespace tarn
