#include "tests/io/fixtures.h"

#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include "tarn/io/onnx.h"

namespace tarn::test {
namespace {

std::string merged_with(const std::string& text, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::MergeFromString(text, &message)) {
    throw std::logic_error("the test's text does not parse: " + text);
  }
  return message.SerializeAsString();
}

}  // namespace

std::string onnx_model(int opset, const std::string& graph, const std::string& additions) {
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(opset);
  const auto status = onnx::OnnxParser::Parse(*model.mutable_graph(), ("test " + graph).c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  return merged_with(additions, model);
}

std::string onnx_tensor(const std::string& text) {
  onnx::TensorProto tensor;
  return merged_with(text, tensor);
}

Model load_bytes(const std::string& bytes) { return load_onnx(std::as_bytes(std::span(bytes))); }

std::vector<Symbol> apply_row(const char* op, int opset, const std::vector<Symbol>& inputs,
                              const OnnxAttributes& attributes) {
  std::vector<OnnxNode::Source> sources(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) sources[i] = [&inputs, i](OnnxRole) { return inputs[i]; };
  }
  OnnxNode node(sources, attributes, opset, 1);
  std::vector<Symbol> outputs = (*OnnxTable::standard().find(op))(node);
  node.check_all_read();
  return outputs;
}

}  // namespace tarn::test
