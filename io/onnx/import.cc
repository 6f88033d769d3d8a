#include "io/onnx/import.h"

#include <algorithm>

#include "core/memory_check.h"
#include "io/files.h"
#include "io/onnx/element_types.h"
#include "tarn/ops/shape.h"

namespace tarn {
namespace {

using Operation = OnnxDocument::Operation;

/// One fault often repeats in every layer.
constexpr std::size_t most_faults_listed = 5;
/// A row may do much work before it fails, so after this many no more are tried.
constexpr std::size_t most_faults = 100;

/// A row may hand back a value that has a name already. That one keeps it, and gets a view.
Symbol with_names(const Symbol& value, const std::string& node_name, const std::string& name) {
  const Symbol own = value.name().empty() ? value : identity(value);
  // The first name that a node's value gets also names the node.
  if (own.node().name.empty() && !node_name.empty()) own.named(node_name);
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

/// The type that a standard operator asks for by an attribute, if Tarn lacks it. This is for nodes
/// that no row gets to see, because their inputs are unsupported.
std::string lacking_result_type(const Operation& operation) {
  if (operation.op_type.find('.') != std::string::npos) return "";
  for (const auto& [name, attribute] : operation.attributes) {
    const auto* const number = std::get_if<std::int64_t>(&attribute);
    const bool is_type = number != nullptr && (name == "to" || name.ends_with("dtype"));
    if (is_type && *number != 0 && !dtype_from_onnx(*number)) {
      return "element type " + onnx_type_name(*number);
    }
  }
  return "";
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

void leave_training_mode(Operation& operation) {
  if (operation.op_type == "BatchNormalization" && !operation.outputs.empty()) {
    operation.attributes.erase("training_mode");
    operation.outputs.resize(1);
  }
  if (operation.op_type == "Dropout" && operation.inputs.size() == 3) operation.inputs.pop_back();
}

void require_memory_for(const std::vector<OnnxDocument::Initializer>& initializers) {
  double bytes = 0;
  for (const auto& initializer : initializers) {
    bytes += static_cast<double>(initializer.type.bytes());
  }
  require_memory(bytes, "the sum of the weights");
}

}  // namespace

OnnxImport::OnnxImport(OnnxDocument document, const OnnxOptions& options)
    : document_(std::move(document)) {
  inline_functions(document_, options.operators);
  if (options.ignore_training_mode) {
    std::ranges::for_each(document_.operations, leave_training_mode);
  }
  keep_needed(document_, options.outputs);
  require_memory_for(document_.initializers);
  note(document_.obstacle);
  for (const auto& [name, type, obstacle] : document_.inputs) {
    if (!note(obstacle)) values_[name] = input(name, type.shape, type.dtype);
  }
  for (const auto& initializer : document_.initializers) {
    if (note(initializer.obstacle)) continue;
    weights_.try_emplace(initializer.name, initializer.name, initializer);
  }
  for (const Operation& operation : document_.operations) {
    if (add_as_own_weights(operation) || add_as_cast_weights(operation)) continue;
    try {
      add(operation, options.operators);
    } catch (const Error& error) {
      faults_.push_back(fmt::format("{}{}: {}", operation.label(),
                                    list_attributes(operation.attributes), error.what()));
    }
  }
}

/// Says whether there is one.
bool OnnxImport::note(const std::string& obstacle) {
  if (!obstacle.empty()) obstacles_.insert(obstacle);
  return !obstacle.empty();
}

/// Null unless the operation is an `op_type` from one initializer to one value.
OnnxWeights* OnnxImport::weights_read_by(const Operation& operation, std::string_view op_type) {
  if (operation.op_type != op_type || operation.inputs.size() != 1 ||
      operation.outputs.size() != 1) {
    return nullptr;
  }
  const auto found = weights_.find(operation.inputs[0]);
  return found == weights_.end() || found->second.is_cast() ? nullptr : &found->second;
}

/// PyTorch merges equal vectors, such as the statistics and biases of a fresh network, and puts an
/// Identity in their place. They must train apart. Equal matrices are tied on purpose.
bool OnnxImport::add_as_own_weights(const Operation& operation) {
  const OnnxWeights* const weights = weights_read_by(operation, "Identity");
  if (weights == nullptr || !operation.attributes.empty()) return false;
  const OnnxDocument::Initializer& initializer = weights->initializer();
  if (initializer.role != OnnxRole::automatic || initializer.type.shape.size() > 1) return false;
  weights_.try_emplace(operation.outputs[0], operation.outputs[0], initializer);
  return true;
}

/// Converters to half precision put a Cast behind initializers. Its readers decide their role.
bool OnnxImport::add_as_cast_weights(const Operation& operation) {
  OnnxWeights* const weights = weights_read_by(operation, "Cast");
  if (weights == nullptr || operation.opset < 6) return false;
  std::optional<DType> to;
  for (const auto& [name, value] : operation.attributes) {
    const auto* const number = std::get_if<std::int64_t>(&value);
    if (number == nullptr || (name != "to" && name != "saturate")) return false;
    if (name == "to") to = dtype_from_onnx(*number);
  }
  if (!to || !is_floating(*to)) return false;
  weights_.try_emplace(operation.outputs[0], operation.outputs[0], *weights, *to);
  return true;
}

void OnnxImport::add(const Operation& operation, const OnnxTable& table) {
  const OnnxTable::Import* const row = table.find(operation.op_type);
  if (row == nullptr) missing_operators_.insert(operation.op_type);
  bool can_load = !note(operation.obstacle) && row != nullptr && faults_.size() < most_faults;
  std::vector<OnnxNode::Source> inputs;
  for (const std::string& name : operation.inputs) {
    inputs.push_back(name.empty() ? nullptr : source_of(name));
    can_load = can_load && (name.empty() || inputs.back());
  }
  if (!can_load) {
    note(lacking_result_type(operation));
    return;
  }
  const std::vector<Symbol> outputs = apply_row(*row, operation, std::move(inputs));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!operation.outputs[i].empty()) values_[operation.outputs[i]] = outputs[i];
  }
}

OnnxNode::Source OnnxImport::source_of(const std::string& name) {
  if (const auto found = weights_.find(name); found != weights_.end()) {
    return [&weights = found->second](OnnxRole role) { return weights.as(role); };
  }
  if (!values_.contains(name)) return nullptr;
  return [value = values_.at(name)](OnnxRole) { return value; };
}

std::optional<ValueType> OnnxImport::type_of(const std::string& name) const {
  if (weights_.contains(name)) return weights_.at(name).type();
  return values_.contains(name) ? std::optional(values_.at(name).type()) : std::nullopt;
}

std::vector<Symbol> OnnxImport::values() const {
  std::vector<Symbol> all;
  for (const Operation& operation : document_.operations) {
    for (const std::string& name : operation.outputs) {
      if (values_.contains(name)) all.push_back(values_.at(name));
    }
  }
  return all;
}

std::vector<std::string> OnnxImport::unsupported() const {
  std::vector<std::string> all(obstacles_.begin(), obstacles_.end());
  if (!missing_operators_.empty()) {
    all.insert(all.begin(), fmt::format("operator{} {}", missing_operators_.size() > 1 ? "s" : "",
                                        fmt::join(missing_operators_, ", ")));
  }
  return all;
}

void OnnxImport::require_complete() const {
  std::vector<std::string> parts = unsupported();
  if (!parts.empty()) parts[0].insert(0, "the model needs what Tarn does not support: ");
  const std::size_t listed = std::min(faults_.size(), most_faults_listed);
  std::ranges::copy(std::span(faults_).first(listed), std::back_inserter(parts));
  if (listed < faults_.size()) {
    parts.push_back(fmt::format("at least {} more", faults_.size() - listed));
  }
  if (!parts.empty()) fail("{}", fmt::join(parts, "; "));
}

Model OnnxImport::model() {
  require_complete();
  std::vector<Symbol> inputs;
  for (const auto& port : document_.inputs) inputs.push_back(values_.at(port.name));
  std::vector<Symbol> outputs;
  for (const auto& port : document_.outputs) {
    const auto weights = weights_.find(port.name);
    outputs.push_back(weights == weights_.end() ? values_.at(port.name) : weights->second.first());
  }
  return {std::move(inputs), std::move(outputs), {}, document_.info};
}

Model load_onnx(const std::filesystem::path& path, const OnnxOptions& options) {
  return with_path(path, [&] {
    return OnnxImport(parse_onnx(path, options.external_data_folder), options).model();
  });
}

Model load_onnx(std::span<const std::byte> bytes, const OnnxOptions& options) {
  return OnnxImport(parse_onnx(bytes, options.external_data_folder), options).model();
}

}  // namespace tarn
