// From an OnnxDocument to a file. The weights go straight from their tensors, never into a message.

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

#include <limits>

#include "core/arithmetic.h"
#include "io/elements.h"
#include "io/files.h"
#include "io/onnx/document.h"
#include "io/onnx/element_types.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

/// The version of the format that came with `onnx_export_opset`.
constexpr int ir_version = 10;
/// Readers stop a little short of protobuf's 2 GiB.
constexpr std::size_t most_file_bytes = std::numeric_limits<int>::max() - (1 << 20);
/// Shape inference reads small tensors, and cannot follow them into another file.
constexpr std::size_t least_external_bytes = 1024;
/// So that a reader can map each tensor.
constexpr std::size_t external_alignment = 4096;

/// Bytes to be written: some text and then perhaps a tensor's elements, again and again.
struct Pieces {
  void add(std::string text, const Tensor& data = {}) {
    size += text.size() + (data.defined() ? data.bytes() : 0);
    list.emplace_back(std::move(text), data);
  }

  void write_to(OutputFile& file) const {
    for (const auto& [text, data] : list) {
      file.write(std::as_bytes(std::span(text)));
      if (data.defined()) file.write(bytes_of(data));
    }
  }

  std::vector<std::pair<std::string, Tensor>> list;
  std::size_t size = 0;
};

/// What stands before the contents of a field of bytes or of a message.
std::string field_header(int field, std::size_t length) {
  using Wire = protobuf::internal::WireFormatLite;
  std::string header;
  {
    protobuf::io::StringOutputStream text(&header);
    protobuf::io::CodedOutputStream out(&text);
    out.WriteTag(Wire::MakeTag(field, Wire::WIRETYPE_LENGTH_DELIMITED));
    out.WriteVarint64(length);
  }
  return header;
}

void set_entry(onnx::StringStringEntryProto& entry, const std::string& key,
               const std::string& value) {
  entry.set_key(key);
  entry.set_value(value);
}

void set_type(onnx::TensorProto& proto, const TensorType& type) {
  proto.set_data_type(static_cast<int>(onnx_type_number(type.dtype)));
  proto.mutable_dims()->Add(type.shape.begin(), type.shape.end());
}

void set_port(onnx::ValueInfoProto& proto, const OnnxDocument::Port& port) {
  proto.set_name(port.name);
  onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(onnx_type_number(port.type.dtype)));
  if (!port.type.shape.has_rank()) return;
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Dim& dim : port.type.shape.dims()) {
    auto& written = *shape.add_dim();
    if (dim.is_known()) written.set_dim_value(dim.size());
    if (!dim.name().empty()) written.set_dim_param(dim.name());
  }
}

void set_value(onnx::AttributeProto& proto, const OnnxAttribute& value) {
  using Proto = onnx::AttributeProto;
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) {
    proto.set_type(Proto::INT);
    proto.set_i(*integer);
  } else if (const auto* const number = std::get_if<double>(&value)) {
    proto.set_type(Proto::FLOAT);
    proto.set_f(static_cast<float>(*number));
  } else if (const auto* const text = std::get_if<std::string>(&value)) {
    proto.set_type(Proto::STRING);
    proto.set_s(*text);
  } else if (const auto* const tensor = std::get_if<Tensor>(&value)) {
    proto.set_type(Proto::TENSOR);
    set_type(*proto.mutable_t(), tensor->type());
    proto.mutable_t()->set_raw_data(tensor->to(Device::cpu()).raw_data(), tensor->bytes());
  } else if (const auto* const integers = std::get_if<std::vector<std::int64_t>>(&value)) {
    proto.set_type(Proto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else {
    proto.set_type(Proto::FLOATS);
    for (const double each : std::get<std::vector<double>>(value)) {
      proto.add_floats(static_cast<float>(each));
    }
  }
}

void set_node(onnx::NodeProto& proto, const OnnxDocument::Operation& operation) {
  const std::size_t dot = operation.op_type.rfind('.');
  if (dot != std::string::npos) proto.set_domain(operation.op_type.substr(0, dot));
  proto.set_op_type(operation.op_type.substr(dot + 1));
  if (!operation.name.empty()) proto.set_name(operation.name);
  for (const std::string& name : operation.inputs) proto.add_input(name);
  for (const std::string& name : operation.outputs) proto.add_output(name);
  for (const auto& [name, value] : operation.attributes) {
    onnx::AttributeProto& attribute = *proto.add_attribute();
    attribute.set_name(name);
    set_value(attribute, value);
  }
}

/// All but the initializers.
onnx::GraphProto graph_of(const OnnxDocument& document) {
  onnx::GraphProto graph;
  graph.set_name(document.info.name.empty() ? "model" : document.info.name);
  for (const auto& operation : document.operations) set_node(*graph.add_node(), operation);
  for (const auto& input : document.inputs) set_port(*graph.add_input(), input);
  for (const auto& output : document.outputs) set_port(*graph.add_output(), output);
  return graph;
}

/// All but the graph.
onnx::ModelProto heading_of(const ModelInfo& info, const onnx::GraphProto& graph) {
  onnx::ModelProto model;
  model.set_ir_version(ir_version);
  model.set_producer_name("Tarn");
  model.set_doc_string(info.description);
  model.set_domain(info.domain);
  model.set_model_version(info.version);
  for (const auto& [key, value] : info.metadata) set_entry(*model.add_metadata_props(), key, value);
  std::set<std::string> domains{""};
  for (const auto& node : graph.node()) domains.insert(node.domain());
  for (const std::string& domain : domains) {
    auto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(domain.empty() ? onnx_export_opset : 1);
  }
  return model;
}

/// The bytes of a model's file and of its data file.
class Files {
 public:
  /// With an empty `data_name`, all weights are in the model's file.
  Files(const OnnxDocument& document, const std::string& data_name) {
    const onnx::GraphProto graph = graph_of(document);
    graph_.add(graph.SerializeAsString());
    for (const auto& initializer : document.initializers) add(initializer, data_name);
    heading_.add(heading_of(document.info, graph).SerializeAsString() +
                 field_header(onnx::ModelProto::kGraphFieldNumber, graph_.size));
  }

  std::size_t model_bytes() const { return heading_.size + graph_.size; }

  void write(const fs::path& path, const fs::path& data_path) const {
    OutputFile model(path);
    heading_.write_to(model);
    graph_.write_to(model);
    if (data_.size > 0) {
      OutputFile data(data_path);
      data_.write_to(data);
      data.finish();
      model.finish();
      // Two files cannot change at once. An old model goes first, so it never meets new weights.
      std::error_code ignored;
      if (fs::exists(data_path, ignored)) fs::remove(path, ignored);
      data.commit();
    }
    model.commit();
  }

 private:
  void add(const OnnxDocument::Initializer& initializer, const std::string& data_name) {
    onnx::TensorProto proto;
    proto.set_name(initializer.name);
    proto.set_doc_string(std::string(role_note(initializer.role)));
    set_type(proto, initializer.type);
    const Tensor data = initializer.read();
    const bool is_inside = data_name.empty() || data.bytes() < least_external_bytes;
    if (!is_inside) add_external(proto, data, data_name);
    std::string text = proto.SerializeAsString();
    if (is_inside) text += field_header(onnx::TensorProto::kRawDataFieldNumber, data.bytes());
    const std::size_t length = text.size() + (is_inside ? data.bytes() : 0);
    graph_.add(field_header(onnx::GraphProto::kInitializerFieldNumber, length) + text,
               is_inside ? data : Tensor());
  }

  void add_external(onnx::TensorProto& proto, const Tensor& data, const std::string& data_name) {
    const std::size_t offset = round_up(data_.size, external_alignment);
    data_.add(std::string(offset - data_.size, '\0'), data);
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    set_entry(*proto.add_external_data(), "location", data_name);
    set_entry(*proto.add_external_data(), "offset", std::to_string(offset));
    set_entry(*proto.add_external_data(), "length", std::to_string(data.bytes()));
  }

  Pieces heading_;
  Pieces graph_;
  Pieces data_;
};

}  // namespace

void serialise_onnx(const OnnxDocument& document, const fs::path& path, bool external_data) {
  const fs::path data_path = path.string() + ".data";
  const std::string data_name = data_path.filename();
  Files files(document, external_data ? data_name : "");
  if (files.model_bytes() > most_file_bytes) files = Files(document, data_name);
  if (files.model_bytes() > most_file_bytes) {
    fail("the graph takes {} bytes, but an ONNX file holds at most 2 GiB", files.model_bytes());
  }
  files.write(path, data_path);
}

}  // namespace tarn
