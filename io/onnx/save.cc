// From a Model to an OnnxDocument: every value and node gets a name that no other has.

#include <algorithm>
#include <unordered_map>

#include "io/files.h"
#include "io/onnx/document.h"
#include "io/onnx/export.h"
#include "tarn/io/onnx.h"
#include "tarn/runtime/executor.h"

namespace tarn {
namespace {

class UniqueNames {
 public:
  /// `wanted`, with a number if it is taken.
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (!uses_.emplace(name, 1).second) name = fmt::format("{}_{}", wanted, ++uses_[wanted]);
    return name;
  }

 private:
  std::unordered_map<std::string, int> uses_;
};

OnnxRole role_of(const Node& node) {
  if (!node.variable) return OnnxRole::constant;
  return node.variable->is_trainable() ? OnnxRole::parameter : OnnxRole::buffer;
}

/// The outputs' types with each open size of the inputs set to `size`, or none if that does not
/// fit.
std::vector<TensorType> sample_output_types(const Model& model, std::int64_t size) {
  try {
    std::vector<TensorType> inputs;
    for (const Symbol& input : model.inputs()) {
      ValueType type = input.type();
      for (int axis = 0; axis < type.shape.rank(); ++axis) {
        if (!type.shape[axis].is_known()) type.shape[axis] = size;
      }
      inputs.push_back(type.concrete());
    }
    return Executor(model, {.optimize = false}).prepare(inputs).outputs;
  } catch (const Error&) {
    return {};
  }
}

/// ONNX wants each output's rank. Where that depends on open sizes, as after a Squeeze of all axes
/// of size 1, the file states the rank that it has unless they are 1.
void add_missing_ranks(const Model& model, std::vector<OnnxDocument::Port>& outputs) {
  if (std::ranges::all_of(outputs, [](const auto& port) { return port.type.shape.has_rank(); })) {
    return;
  }
  std::vector<TensorType> samples = sample_output_types(model, 2);
  // Enough for the strides of a network.
  if (samples.empty()) samples = sample_output_types(model, 64);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    Shape& shape = outputs[i].type.shape;
    const auto rank = static_cast<std::size_t>(samples[i].shape.size());
    if (!shape.has_rank()) shape = Shape(std::vector<Dim>(rank));
  }
}

class DocumentBuilder {
 public:
  DocumentBuilder(const Model& model, const OnnxTable& table) : model_(model), file_(table) {}

  /// Names are given in the order of how much callers rely on them.
  OnnxDocument build() && {
    const std::vector<OnnxValue> outputs = file_.write(model_.outputs());
    for (const Symbol& input : model_.inputs()) {
      document_.inputs.push_back({name(file_.write(input), input.name()), input.type()});
    }
    for (const Symbol& variable : model_.variables()) name(file_.write(variable), variable.name());
    for (std::size_t i = 0; i < outputs.size(); ++i) add_output(i, outputs[i]);
    for (const auto& [symbol, value] : file_.written()) {
      if (value.defined() && !symbol.name().empty()) name(value, symbol.name());
    }
    for (const OnnxExport::Operation& operation : file_.operations()) add_operation(operation);
    for (const auto& [symbol, value] : file_.written()) add_if_initializer(symbol, value);
    add_missing_ranks(model_, document_.outputs);
    document_.info = model_.info();
    keep_needed(document_, {});
    return std::move(document_);
  }

 private:
  /// The first name that a value is given stays.
  std::string name(OnnxValue value, const std::string& wanted = "") {
    if (!value.defined()) return "";
    std::string& given = names_[value.id];
    if (given.empty()) given = value_names_.claim(wanted.empty() ? "value" : wanted);
    return given;
  }

  /// An input, a Variable or an earlier output may have named the value already.
  void add_output(std::size_t index, OnnxValue value) {
    const std::string wanted = model_.output_name(index);
    const bool is_listed = !listed_outputs_.insert(value.id).second;
    if (is_listed || (names_.contains(value.id) && names_[value.id] != wanted)) {
      value = file_.add("Identity", {value}, {}, 1)[0];
    }
    document_.outputs.push_back({name(value, wanted), model_.outputs()[index].type()});
  }

  void add_operation(const OnnxExport::Operation& written) {
    OnnxDocument::Operation operation{.op_type = written.op_type, .attributes = written.attributes};
    if (!written.name.empty()) operation.name = node_names_.claim(written.name);
    for (const OnnxValue input : written.inputs) operation.inputs.push_back(name(input));
    for (const OnnxValue output : written.outputs) operation.outputs.push_back(name(output));
    document_.operations.push_back(std::move(operation));
  }

  void add_if_initializer(const Symbol& symbol, OnnxValue value) {
    const Node& node = symbol.node();
    if (node.kind != Node::Kind::constant && node.kind != Node::Kind::variable) return;
    const Tensor data = node.variable ? node.variable->value() : node.constant;
    document_.initializers.push_back(
        {name(value), data.type(), [data] { return data; }, role_of(node)});
  }

  const Model& model_;
  OnnxExport file_;
  OnnxDocument document_;
  std::unordered_map<int, std::string> names_;
  std::set<int> listed_outputs_;
  UniqueNames value_names_;
  UniqueNames node_names_;
};

}  // namespace

void save_onnx(const Model& model, const std::filesystem::path& path,
               const OnnxSaveOptions& options) {
  with_path(path, [&] {
    if (!model.updates().empty()) {
      fail("ONNX has no equivalent of {}, which writes state", model.updates()[0].node().label());
    }
    serialise_onnx(DocumentBuilder(model, options.operators).build(), path, options.external_data);
  });
}

}  // namespace tarn
