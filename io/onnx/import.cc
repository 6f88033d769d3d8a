#include "io/onnx/import.h"

#include <algorithm>

#include "io/files.h"
#include "tarn/io/onnx.h"
#include "tarn/ops/shape.h"

namespace tarn {
namespace {

using Operation = OnnxDocument::Operation;

/// The file's own order where that is valid. It keeps its own stack, for very deep graphs.
std::vector<const Operation*> in_dependency_order(const std::vector<Operation>& operations) {
  std::unordered_map<std::string_view, const Operation*> producers;
  for (const Operation& operation : operations) {
    for (const std::string& output : operation.outputs) {
      if (!output.empty()) producers.emplace(output, &operation);
    }
  }
  struct Visit {
    const Operation* operation;
    std::size_t next_input = 0;
  };
  std::vector<Visit> path;
  std::unordered_map<const Operation*, bool> is_finished;
  std::vector<const Operation*> order;
  for (const Operation& root : operations) {
    if (is_finished.emplace(&root, false).second) path.push_back({&root});
    while (!path.empty()) {
      const Operation* const current = path.back().operation;
      if (path.back().next_input == current->inputs.size()) {
        is_finished[current] = true;
        order.push_back(current);
        path.pop_back();
        continue;
      }
      const std::string& input = current->inputs[path.back().next_input++];
      const auto producer = producers.find(input);
      if (producer == producers.end()) continue;
      const auto [state, is_new] = is_finished.emplace(producer->second, false);
      if (is_new) {
        path.push_back({producer->second});
      } else if (!state->second) {
        fail("the graph has a cycle: {} reads \"{}\", which depends on its own output",
             current->label(), input);
      }
    }
  }
  return order;
}

Symbol to_symbol(OnnxDocument::Initializer& initializer) {
  auto& [name, value] = initializer;
  if (!value.defined()) return {};
  if (!is_floating(value.dtype())) return Symbol(value).named(name);
  // Handing the weights over, and then sharing them, spares a copy.
  Symbol weights = parameter(name, std::move(value));
  value = weights.node().variable->value();
  return weights;
}

/// A row may hand back a value that has a name already. That one keeps it, and gets a view.
Symbol with_names(const Symbol& value, const std::string& node_name, const std::string& name) {
  const Symbol own = value.name().empty() ? value : identity(value);
  // The first name that a node's value gets also names the node.
  if (!node_name.empty()) own.named(node_name);
  return own.named(name);
}

/// For example " [group = 1, strides = (2, 2)]", or nothing. Operators have their own names
/// for attributes, so their messages also get the file's.
std::string list_attributes(const OnnxAttributes& attributes) {
  std::vector<std::string> parts;
  for (const auto& [name, attribute] : attributes) {
    const auto* const list = std::get_if<std::vector<std::int64_t>>(&attribute);
    if (list != nullptr && list->size() <= max_rank) {
      parts.push_back(fmt::format("{} = {}", name, Dims(*list)));
    } else if (const auto* const integer = std::get_if<std::int64_t>(&attribute)) {
      parts.push_back(fmt::format("{} = {}", name, *integer));
    } else if (const auto* const number = std::get_if<double>(&attribute)) {
      parts.push_back(fmt::format("{} = {:g}", name, *number));
    }
  }
  return parts.empty() ? "" : fmt::format(" [{}]", fmt::join(parts, ", "));
}

std::vector<Symbol> apply_row(const OnnxTable::Import& row, const Operation& operation,
                              std::vector<OnnxNode::Source> inputs) {
  OnnxNode node(std::move(inputs), operation.attributes, operation.opset,
                static_cast<int>(operation.outputs.size()));
  std::vector<Symbol> outputs = row(node);
  node.check_all_read();
  outputs.resize(operation.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = operation.outputs[i];
    if (name.empty()) continue;
    if (!outputs[i].defined()) {
      fail("output {} (\"{}\") is not supported in opset {}", i, name, operation.opset);
    }
    outputs[i] = with_names(outputs[i], operation.name, name);
  }
  return outputs;
}

}  // namespace

OnnxImport::OnnxImport(OnnxDocument& document, const OnnxTable& table)
    : document_(document), operations_(in_dependency_order(document.operations)) {
  for (const auto& [name, type] : document.inputs) {
    define(name, type ? input(name, type->shape, type->dtype) : Symbol());
  }
  for (auto& initializer : document.initializers) {
    define(initializer.name, to_symbol(initializer));
  }
  for (const Operation* operation : operations_) {
    const auto add_outputs = [&] {
      const std::vector<Symbol> outputs = load(*operation, table);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (!operation->outputs[i].empty()) define(operation->outputs[i], outputs[i]);
      }
    };
    with_context([&] { return operation->label() + list_attributes(operation->attributes); },
                 add_outputs);
  }
  if (document.outputs.empty()) fail("the graph has no outputs");
  for (const std::string& name : document.outputs) {
    if (!values_.contains(name)) fail("nothing in the graph gives its output \"{}\"", name);
  }
}

void OnnxImport::define(const std::string& name, Symbol value) {
  if (!values_.emplace(name, std::move(value)).second) fail("two values are named \"{}\"", name);
}

std::vector<Symbol> OnnxImport::load(const Operation& operation, const OnnxTable& table) {
  const auto* const row = table.find(operation.op_type);
  if (row == nullptr) missing_operators_.insert(operation.op_type);
  bool can_load = row != nullptr && operation.is_complete;
  std::vector<OnnxNode::Source> inputs;
  for (const std::string& name : operation.inputs) {
    OnnxNode::Source& source = inputs.emplace_back();
    if (name.empty()) continue;
    if (!values_.contains(name)) fail("nothing in the graph gives its input \"{}\"", name);
    source = [this, &name](OnnxRole) { return value(name); };
    can_load = can_load && value(name).defined();
  }
  if (!can_load) return std::vector<Symbol>(operation.outputs.size());
  return apply_row(*row, operation, std::move(inputs));
}

std::vector<std::string> OnnxImport::unsupported() const {
  std::vector<std::string> all(document_.unsupported.begin(), document_.unsupported.end());
  if (!missing_operators_.empty()) {
    all.insert(all.begin(), fmt::format("operator{} {}", missing_operators_.size() > 1 ? "s" : "",
                                        fmt::join(missing_operators_, ", ")));
  }
  return all;
}

Model OnnxImport::model() const {
  const std::vector<std::string> lacking = unsupported();
  if (!lacking.empty()) {
    fail("the model needs what Tarn does not support: {}", fmt::join(lacking, "; "));
  }
  std::vector<Symbol> inputs;
  for (const auto& declared : document_.inputs) inputs.push_back(value(declared.name));
  std::vector<Symbol> outputs;
  for (const std::string& name : document_.outputs) outputs.push_back(value(name));
  return {std::move(inputs), std::move(outputs)};
}

Model load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return with_path(path, [&] {
    OnnxDocument document = parse_onnx(path);
    return OnnxImport(document, options.operators).model();
  });
}

Model load_onnx(std::span<const std::byte> bytes, const OnnxOptions& options) {
  OnnxDocument document = parse_onnx(bytes);
  return OnnxImport(document, options.operators).model();
}

}  // namespace tarn
