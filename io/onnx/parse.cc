// From protobuf's messages to an OnnxDocument.

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_set>

#include "io/elements.h"
#include "io/files.h"
#include "io/onnx/document.h"
#include "io/onnx/element_types.h"
#include "tarn/io/onnx.h"

namespace tarn {
namespace {

constexpr int newest_opset = 27;

void check_message_size(std::size_t bytes) {
  if (bytes > std::numeric_limits<int>::max()) {
    fail("it has {} bytes, but a protobuf message holds at most 2 GiB", bytes);
  }
}

template <class Message>
Message parse_message(std::span<const std::byte> bytes, const char* what) {
  check_message_size(bytes.size());
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail("it is not an ONNX {}, or it is damaged: its {} bytes do not parse", what, bytes.size());
  }
  return message;
}

template <class Message>
Message parse_message(const std::filesystem::path& path, const char* what) {
  InputFile file(path);
  check_message_size(file.bytes_left());
  return parse_message<Message>(file.read(file.bytes_left()), what);
}

Tensor from_raw_data(const TensorType& type, const std::string& raw) {
  if (raw.size() != type.bytes()) {
    fail("{} needs {} bytes, but the file holds {}", type, type.bytes(), raw.size());
  }
  const Tensor tensor = Tensor::empty(type);
  std::memcpy(tensor.raw_data(), raw.data(), raw.size());
  normalise_booleans(tensor);
  return tensor;
}

/// A typed field may be wider than the elements, which are then the low bytes of its values.
template <class Stored>
Tensor from_field(const TensorType& type, const google::protobuf::RepeatedField<Stored>& values) {
  if (values.size() != type.size()) {
    fail("{} needs {} values, but the file holds {}", type, type.size(), values.size());
  }
  const Tensor tensor = Tensor::empty(type);
  const std::size_t width = size_of(type.dtype);
  auto* element = static_cast<std::byte*>(tensor.raw_data());
  for (const Stored& value : values) {
    element = std::copy_n(reinterpret_cast<const std::byte*>(&value), width, element);
  }
  normalise_booleans(tensor);
  return tensor;
}

/// What Tarn lacks in order to read this tensor, or nothing.
std::string obstacle_to(const onnx::TensorProto& proto) {
  if (!dtype_from_onnx(proto.data_type())) {
    return "element type " + onnx_type_name(proto.data_type());
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) return "weights in external files";
  return proto.has_segment() ? "segmented tensors" : "";
}

Tensor to_tensor(const onnx::TensorProto& proto) {
  const std::span sizes(proto.dims().data(), static_cast<std::size_t>(proto.dims_size()));
  const TensorType type{Dims(sizes), *dtype_from_onnx(proto.data_type())};
  if (!proto.raw_data().empty()) return from_raw_data(type, proto.raw_data());
  switch (type.dtype) {
    case DType::float32: return from_field(type, proto.float_data());
    case DType::float64: return from_field(type, proto.double_data());
    case DType::int64: return from_field(type, proto.int64_data());
    case DType::uint32:
    case DType::uint64: return from_field(type, proto.uint64_data());
    default: return from_field(type, proto.int32_data());
  }
}

Shape to_shape(const onnx::TypeProto::Tensor& type) {
  if (!type.has_shape()) return Shape::of_unknown_rank();
  std::vector<Dim> dims;
  for (const auto& dim : type.shape().dim()) {
    // Some exporters write -1 for an unknown size.
    const bool is_number = dim.has_dim_value() && dim.dim_value() >= 0;
    dims.push_back(is_number ? Dim(dim.dim_value()) : Dim(dim.dim_param()));
  }
  return Shape(std::move(dims));
}

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

/// Notes what Tarn lacks and goes on, so that one message can list it all.
class Parser {
 public:
  OnnxDocument parse(onnx::ModelProto model) && {
    if (!model.has_graph()) fail("it is not an ONNX model: it has no graph");
    document_.producer = model.producer_name();
    if (!model.producer_version().empty()) document_.producer += " " + model.producer_version();
    add_opsets(model);
    onnx::GraphProto& graph = *model.mutable_graph();
    add_initializers_and_inputs(graph);
    for (const auto& node : graph.node()) add_operation(node);
    for (const auto& output : graph.output()) document_.outputs.push_back(output.name());
    return std::move(document_);
  }

 private:
  void add_opsets(const onnx::ModelProto& model) {
    for (const auto& opset : model.opset_import()) {
      const std::string domain = canonical_domain(opset.domain());
      if (opset.version() < 1 || opset.version() > std::numeric_limits<int>::max()) {
        fail("domain \"{}\" has the invalid opset {}", domain, opset.version());
      }
      if (domain.empty() && opset.version() > newest_opset) {
        document_.unsupported.insert(
            fmt::format("opset {} (the newest known is {})", opset.version(), newest_opset));
      }
      document_.opsets[domain] = static_cast<int>(opset.version());
    }
    // Opsets came with version 3 of the format.
    if (model.ir_version() == 1 || model.ir_version() == 2) document_.opsets.emplace("", 1);
  }

  void add_initializers_and_inputs(onnx::GraphProto& graph) {
    std::unordered_set<std::string> initialized;
    const auto add = [&](const std::string& name, Tensor value) {
      initialized.insert(name);
      document_.initializers.push_back({name, std::move(value)});
    };
    for (auto& proto : *graph.mutable_initializer()) {
      add(proto.name(), with_context([&] { return node_label("initializer", proto.name()); },
                                     [&] { return tensor_or_undefined(proto); }));
      // Freed at once, so that the weights are never held twice.
      onnx::TensorProto().Swap(&proto);
    }
    for (const auto& sparse : graph.sparse_initializer()) {
      document_.unsupported.insert("sparse initializers");
      add(sparse.values().name(), {});
    }
    for (const auto& input : graph.input()) {
      if (initialized.contains(input.name())) continue;
      document_.inputs.push_back(
          {input.name(), with_context([&] { return node_label("input", input.name()); },
                                      [&] { return value_type(input.type()); })});
    }
  }

  void add_operation(const onnx::NodeProto& node) {
    const std::string domain = canonical_domain(node.domain());
    OnnxDocument::Operation& operation = document_.operations.emplace_back();
    operation.op_type = domain.empty() ? node.op_type() : domain + "." + node.op_type();
    operation.name = node.name();
    operation.inputs.assign(node.input().begin(), node.input().end());
    operation.outputs.assign(node.output().begin(), node.output().end());
    const auto opset = document_.opsets.find(domain);
    if (opset == document_.opsets.end()) {
      fail("{}: the model imports no opset for domain \"{}\"", operation.label(), domain);
    }
    operation.opset = opset->second;
    for (const auto& proto : node.attribute()) {
      with_context([&] { return operation.label() + ": attribute " + proto.name(); },
                   [&] { add_attribute(proto, operation); });
    }
  }

  void add_attribute(const onnx::AttributeProto& proto, OnnxDocument::Operation& operation) {
    const auto [place, is_new] = operation.attributes.emplace(proto.name(), attribute_value(proto));
    if (!is_new) fail("is given twice");
    const Tensor* const tensor = std::get_if<Tensor>(&place->second);
    if (tensor != nullptr && !tensor->defined()) operation.is_complete = false;
  }

  /// Goes by the field that is set, because the oldest files do not state the type.
  OnnxAttribute attribute_value(const onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    const auto is = [&](Proto::AttributeType type, bool is_set) {
      return proto.type() == type || (proto.type() == Proto::UNDEFINED && is_set);
    };
    if (is(Proto::INT, proto.has_i())) return std::int64_t{proto.i()};
    if (is(Proto::FLOAT, proto.has_f())) return double{proto.f()};
    if (is(Proto::STRING, proto.has_s())) return proto.s();
    if (is(Proto::TENSOR, proto.has_t())) return tensor_or_undefined(proto.t());
    if (is(Proto::INTS, proto.ints_size() > 0)) {
      return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    }
    if (is(Proto::FLOATS, proto.floats_size() > 0)) {
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    }
    return {};
  }

  Tensor tensor_or_undefined(const onnx::TensorProto& proto) {
    const std::string obstacle = obstacle_to(proto);
    if (obstacle.empty()) return to_tensor(proto);
    document_.unsupported.insert(obstacle);
    return {};
  }

  std::optional<ValueType> value_type(const onnx::TypeProto& type) {
    if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) fail("it has no type");
    if (!type.has_tensor_type()) {
      document_.unsupported.insert("inputs that are not dense tensors");
      return std::nullopt;
    }
    const int number = type.tensor_type().elem_type();
    if (const auto dtype = dtype_from_onnx(number)) {
      return ValueType{to_shape(type.tensor_type()), *dtype};
    }
    document_.unsupported.insert("element type " + onnx_type_name(number));
    return std::nullopt;
  }

  OnnxDocument document_;
};

}  // namespace

std::string OnnxDocument::Operation::label() const {
  // Many exporters leave nodes unnamed, but every value has a name.
  if (!name.empty() || outputs.empty()) return node_label(op_type, name);
  return fmt::format("the {} that gives \"{}\"", op_type, outputs[0]);
}

OnnxDocument parse_onnx(std::span<const std::byte> bytes) {
  return Parser().parse(parse_message<onnx::ModelProto>(bytes, "model"));
}

OnnxDocument parse_onnx(const std::filesystem::path& path) {
  return Parser().parse(parse_message<onnx::ModelProto>(path, "model"));
}

Tensor load_onnx_tensor(const std::filesystem::path& path) {
  return with_path(path, [&] {
    const auto proto = parse_message<onnx::TensorProto>(path, "tensor");
    if (!proto.has_data_type()) fail("it is not an ONNX tensor: it has no element type");
    const std::string obstacle = obstacle_to(proto);
    if (!obstacle.empty()) fail("Tarn does not support {}", obstacle);
    return to_tensor(proto);
  });
}

}  // namespace tarn
