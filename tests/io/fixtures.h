#pragma once

#include <string>

#include "tarn/core/tensor.h"
#include "tarn/graph/model.h"
#include "tarn/io/onnx_table.h"
#include "tests/support/folder.h"

namespace tarn::test {

/// The bytes of a model. `graph` is in ONNX's text syntax, without the graph's name:
/// "(float[2] x) => (float[2] y) { y = Relu(x) }". `additions` is a ModelProto in protobuf's text
/// format, which is merged in, for what the former cannot say.
std::string onnx_model(int opset, const std::string& graph, const std::string& additions = "");

/// The bytes of a TensorProto, from protobuf's text format.
std::string onnx_tensor(const std::string& text);

Model load_bytes(const std::string& bytes);

/// The outputs that the table makes of a node. An undefined input is an omitted one.
std::vector<Symbol> apply_row(const char* op, int opset, const std::vector<Symbol>& inputs,
                              const OnnxAttributes& attributes);

}  // namespace tarn::test
