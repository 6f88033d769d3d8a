// From protobuf's messages to an OnnxDocument.

#include <limits>
#include <memory>
#include <unordered_set>

#include "io/files.h"
#include "io/onnx/document.h"
#include "io/onnx/element_types.h"
#include "io/onnx/message_file.h"

namespace tarn {
namespace {

using Operation = OnnxDocument::Operation;
using Opsets = std::map<std::string, int>;

constexpr int newest_opset = 27;
/// Every shape that has the dimension holds a copy of its name.
constexpr std::size_t longest_dim_name = 128;

// Fields that older ONNX libraries have no accessors for.
constexpr int node_overload_field = 8;
constexpr int function_defaults_field = 11;
constexpr int function_overload_field = 13;

Shape to_shape(const onnx::TypeProto::Tensor& type) {
  if (!type.has_shape()) return Shape::of_unknown_rank();
  std::vector<Dim> dims;
  for (const auto& dim : type.shape().dim()) {
    // Some exporters write -1 for an unknown size.
    const bool is_number = dim.has_dim_value() && dim.dim_value() >= 0;
    dims.push_back(is_number ? Dim(dim.dim_value())
                             : Dim(dim.dim_param().substr(0, longest_dim_name)));
  }
  return Shape(std::move(dims));
}

std::string canonical_domain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

OnnxDocument::Port to_input(const onnx::ValueInfoProto& input) {
  const onnx::TypeProto& type = input.type();
  if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET) fail("it has no type");
  if (!type.has_tensor_type()) return {input.name(), {}, "inputs that are not dense tensors"};
  const int number = type.tensor_type().elem_type();
  const std::optional<DType> dtype = dtype_from_onnx(number);
  if (!dtype) return {input.name(), {}, "element type " + onnx_type_name(number)};
  return {input.name(), {to_shape(type.tensor_type()), *dtype}};
}

std::string full_name(const std::string& domain, const std::string& name) {
  return canonical_domain(domain).empty() ? name : domain + "." + name;
}

std::string overload_of(const google::protobuf::MessageLite& message, int field) {
  const std::vector<std::string> values = field_values(message, field);
  return values.empty() ? "" : values.back();
}

/// The initializers share it, to read their data later.
struct ModelFile {
  MessageFile file;
  onnx::ModelProto model{};
};

/// Notes what Tarn lacks and goes on, so that one message can list it all.
class Parser {
 public:
  Parser(Bytes bytes, const std::filesystem::path& folder)
      : source_(std::make_shared<ModelFile>(ModelFile{{std::move(bytes), folder}})) {}

  OnnxDocument parse() && {
    source_->file.parse(source_->model);
    const onnx::ModelProto& model = source_->model;
    add_description(model);
    // Opsets came with version 3 of the format.
    if (model.ir_version() == 1 || model.ir_version() == 2) document_.opsets[""] = 1;
    add_opsets(model, document_.opsets);
    for (const auto& function : model.functions()) {
      with_context([&] { return node_label("function", function.name()); },
                   [&] { add_function(function); });
    }
    add_initializers_and_inputs(model.graph());
    for (const auto& node : model.graph().node()) {
      document_.operations.push_back(to_operation(node, document_.opsets));
    }
    for (const auto& output : model.graph().output()) document_.outputs.push_back({output.name()});
    return std::move(document_);
  }

 private:
  void add_description(const onnx::ModelProto& model) {
    document_.producer = model.producer_name();
    if (!model.producer_version().empty()) document_.producer += " " + model.producer_version();
    document_.info = {.name = model.graph().name(),
                      .description = model.doc_string(),
                      .domain = model.domain(),
                      .version = model.model_version()};
    for (const auto& entry : model.metadata_props()) {
      document_.info.metadata[entry.key()] = entry.value();
    }
  }

  template <class ModelOrFunction>
  void add_opsets(const ModelOrFunction& importer, Opsets& opsets) {
    for (const auto& opset : importer.opset_import()) {
      const std::string domain = canonical_domain(opset.domain());
      if (opset.version() < 1 || opset.version() > std::numeric_limits<int>::max()) {
        fail("domain \"{}\" has the invalid opset {}", domain, opset.version());
      }
      if (domain.empty() && opset.version() > newest_opset) {
        document_.obstacle =
            fmt::format("opset {} (the newest known is {})", opset.version(), newest_opset);
      }
      opsets[domain] = static_cast<int>(opset.version());
    }
  }

  void add_function(const onnx::FunctionProto& proto) {
    const auto [place, is_new] = document_.functions.try_emplace(
        {full_name(proto.domain(), proto.name()), overload_of(proto, function_overload_field)});
    if (!is_new) fail("it is defined twice");
    OnnxDocument::Function& function = place->second;
    function.inputs.assign(proto.input().begin(), proto.input().end());
    function.outputs.assign(proto.output().begin(), proto.output().end());
    function.attributes.insert(proto.attribute().begin(), proto.attribute().end());
    Operation defaults;
    for (const std::string& bytes : field_values(proto, function_defaults_field)) {
      onnx::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes)) fail("the default of an attribute does not parse");
      add_attribute(attribute, defaults);
    }
    function.defaults = std::move(defaults.attributes);
    Opsets opsets;
    add_opsets(proto, opsets);
    for (const auto& node : proto.node()) function.operations.push_back(to_operation(node, opsets));
  }

  void add_initializers_and_inputs(const onnx::GraphProto& graph) {
    for (const auto& proto : graph.initializer()) {
      document_.initializers.push_back(
          with_context([&] { return node_label("initializer", proto.name()); },
                       [&] { return to_initializer(proto); }));
    }
    for (const auto& sparse : graph.sparse_initializer()) {
      document_.initializers.push_back(
          {.name = sparse.values().name(), .obstacle = "sparse initializers"});
    }
    std::unordered_set<std::string_view> initialized;
    for (const auto& initializer : document_.initializers) initialized.insert(initializer.name);
    for (const auto& input : graph.input()) {
      if (initialized.contains(input.name())) continue;
      document_.inputs.push_back(with_context([&] { return node_label("input", input.name()); },
                                              [&] { return to_input(input); }));
    }
  }

  OnnxDocument::Initializer to_initializer(const onnx::TensorProto& proto) const {
    OnnxDocument::Initializer initializer{.name = proto.name(), .obstacle = obstacle_to(proto)};
    if (!initializer.obstacle.empty()) return initializer;
    initializer.type = type_of(proto);
    const auto label = [&proto] { return node_label("initializer", proto.name()); };
    initializer.read = [source = source_, &proto, label] {
      return with_context(label, [&] { return source->file.read(proto); });
    };
    initializer.check = [source = source_, &proto, label] {
      with_context(label, [&] { source->file.check(proto); });
    };
    for (const OnnxRole role : {OnnxRole::parameter, OnnxRole::buffer, OnnxRole::constant}) {
      if (proto.doc_string() == role_note(role)) initializer.role = role;
    }
    return initializer;
  }

  /// A domain that is not among `opsets` has the model's version.
  Operation to_operation(const onnx::NodeProto& node, const Opsets& opsets) const {
    Operation operation{.op_type = full_name(node.domain(), node.op_type()),
                        .name = node.name(),
                        .inputs = {node.input().begin(), node.input().end()},
                        .outputs = {node.output().begin(), node.output().end()}};
    if (source_->model.functions_size() > 0) {
      operation.overload = overload_of(node, node_overload_field);
    }
    const std::string domain = canonical_domain(node.domain());
    const Opsets& imported = opsets.contains(domain) ? opsets : document_.opsets;
    if (!imported.contains(domain)) {
      fail("{}: the model imports no opset for domain \"{}\"", operation.label(), domain);
    }
    operation.opset = imported.at(domain);
    for (const auto& proto : node.attribute()) {
      with_context([&] { return operation.label() + ": attribute " + proto.name(); },
                   [&] { add_attribute(proto, operation); });
    }
    return operation;
  }

  void add_attribute(const onnx::AttributeProto& proto, Operation& operation) const {
    if (operation.attributes.contains(proto.name())) fail("is given twice");
    const std::string obstacle = proto.has_t() ? obstacle_to(proto.t()) : "";
    if (!proto.ref_attr_name().empty()) {
      operation.references[proto.name()] = proto.ref_attr_name();
    } else if (obstacle.empty()) {
      operation.attributes[proto.name()] = attribute_value(proto);
    } else {
      operation.obstacle = obstacle;
      operation.attributes[proto.name()] = {};
    }
  }

  /// Goes by the field that is set, because the oldest files do not state the type.
  OnnxAttribute attribute_value(const onnx::AttributeProto& proto) const {
    using Proto = onnx::AttributeProto;
    const auto is = [&](Proto::AttributeType type, bool is_set) {
      return proto.type() == type || (proto.type() == Proto::UNDEFINED && is_set);
    };
    if (is(Proto::INT, proto.has_i())) return std::int64_t{proto.i()};
    if (is(Proto::FLOAT, proto.has_f())) return double{proto.f()};
    if (is(Proto::STRING, proto.has_s())) return proto.s();
    if (proto.has_t() && is(Proto::TENSOR, true)) return source_->file.read(proto.t());
    if (is(Proto::INTS, proto.ints_size() > 0)) {
      return std::vector<std::int64_t>(proto.ints().begin(), proto.ints().end());
    }
    if (is(Proto::FLOATS, proto.floats_size() > 0)) {
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    }
    return {};
  }

  std::shared_ptr<ModelFile> source_;
  OnnxDocument document_;
};

}  // namespace

std::string OnnxDocument::Operation::label() const {
  // Many exporters leave nodes unnamed, but every value has a name.
  if (!name.empty() || outputs.empty()) return node_label(op_type, name);
  return fmt::format("the {} that gives \"{}\"", op_type, outputs[0]);
}

OnnxDocument parse_onnx(std::span<const std::byte> bytes,
                        const std::filesystem::path& external_data_folder) {
  return Parser(Bytes::of(bytes), external_data_folder).parse();
}

OnnxDocument parse_onnx(const std::filesystem::path& path,
                        const std::filesystem::path& external_data_folder) {
  const bool is_given = !external_data_folder.empty();
  return Parser(Bytes::of(path), is_given ? external_data_folder : folder_of(path)).parse();
}

}  // namespace tarn
