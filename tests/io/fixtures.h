#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "tarn/core/tensor.h"
#include "tarn/graph/model.h"

namespace tarn::test {

/// The bytes of a model. `graph` is in ONNX's text syntax, without the graph's name:
/// "(float[2] x) => (float[2] y) { y = Relu(x) }". `additions` is a ModelProto in protobuf's text
/// format, which is merged in, for what the former cannot say.
std::string onnx_model(int opset, const std::string& graph, const std::string& additions = "");

/// The bytes of a TensorProto, from protobuf's text format.
std::string onnx_tensor(const std::string& text);

Model load_bytes(const std::string& bytes);

/// A test with a temporary folder of its own.
class WithFolder : public testing::Test {
 protected:
  WithFolder();
  ~WithFolder() override;

  /// Makes the folders that it needs, and gives the full path.
  std::filesystem::path write(const std::filesystem::path& name, const std::string& bytes) const;
  std::string read(const std::filesystem::path& name) const;

  std::filesystem::path folder;
};

}  // namespace tarn::test
