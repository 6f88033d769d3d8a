// Inlining of model-local functions.

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "io/onnx/document.h"

namespace tarn {
namespace {

using Function = OnnxDocument::Function;
using Operation = OnnxDocument::Operation;

constexpr std::size_t deepest_nesting = 100;
/// Functions that each call the next one twice let a small file stand for any number of nodes.
constexpr std::size_t most_inlined_bytes = std::size_t{256} << 20;

/// About what a node takes in memory, once it is loaded.
std::size_t footprint(const Operation& operation) {
  std::size_t bytes = 1024 + operation.op_type.size() + operation.name.size();
  for (const auto* names : {&operation.inputs, &operation.outputs}) {
    for (const std::string& name : *names) bytes += sizeof(std::string) + name.size();
  }
  for (const auto& [name, value] : operation.attributes) {
    bytes += sizeof(OnnxAttributes::value_type) + name.size();
    std::visit(
        [&]<class T>(const T& held) {
          if constexpr (std::ranges::range<T>) bytes += held.size() * sizeof(held[0]);
        },
        value);
  }
  return bytes;
}

/// One call of a function: what the names and attributes of its body stand for.
class Call {
 public:
  Call(const Operation& call, const Function& function, std::size_t number)
      : call_(call), function_(function), prefix_(fmt::format("{}#{}/", call.op_type, number)) {
    check_signature();
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      outer_names_[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const std::string& outer = call.outputs[i];
      if (outer.empty() || outer_names_.emplace(function.outputs[i], outer).second) continue;
      aliases_.push_back({.op_type = "Identity",
                          .inputs = {outer_name(function.outputs[i])},
                          .outputs = {outer},
                          .opset = 1});
    }
  }

  Operation bind(Operation inner) const {
    for (std::string& name : inner.inputs) name = outer_name(name);
    for (std::string& name : inner.outputs) name = outer_name(name);
    if (!inner.name.empty()) inner.name = prefix_ + inner.name;
    // A reference to an attribute that has no value leaves the operator's own default.
    for (const auto& [name, source] : std::exchange(inner.references, {})) {
      const auto& given = call_.attributes.contains(source) ? call_.attributes : function_.defaults;
      if (given.contains(source)) inner.attributes[name] = given.at(source);
    }
    return inner;
  }

  /// For outputs that are also inputs, or are given twice.
  const std::vector<Operation>& aliases() const { return aliases_; }

 private:
  void check_signature() const {
    if (call_.inputs.size() > function_.inputs.size() ||
        call_.outputs.size() > function_.outputs.size()) {
      fail("{}: its function has only {} input(s) and {} output(s)", call_.label(),
           function_.inputs.size(), function_.outputs.size());
    }
    for (const auto& [name, value] : call_.attributes) {
      if (!function_.attributes.contains(name) && !function_.defaults.contains(name)) {
        fail("{}: its function has no attribute {}", call_.label(), name);
      }
    }
  }

  std::string outer_name(const std::string& inner) const {
    if (inner.empty()) return inner;
    const auto found = outer_names_.find(inner);
    return found == outer_names_.end() ? prefix_ + inner : found->second;
  }

  const Operation& call_;
  const Function& function_;
  std::string prefix_;
  std::unordered_map<std::string_view, std::string> outer_names_;
  std::vector<Operation> aliases_;
};

class Inliner {
 public:
  Inliner(OnnxDocument& document, const OnnxTable& table) : document_(document), table_(table) {}

  void add(Operation operation) {
    if (!operation.references.empty()) {
      fail("{}: attribute {} refers to a function's, but the node is in no function",
           operation.label(), operation.references.begin()->first);
    }
    if (!stack_.empty() && (inlined_bytes_ += footprint(operation)) > most_inlined_bytes) {
      fail("the model's functions expand to more than {} MiB of nodes", most_inlined_bytes >> 20);
    }
    const auto function = document_.functions.find({operation.op_type, operation.overload});
    if (function == document_.functions.end() || table_.find(operation.op_type) != nullptr) {
      document_.operations.push_back(std::move(operation));
    } else {
      expand(operation, function->second);
    }
  }

 private:
  void expand(const Operation& operation, const Function& function) {
    if (std::ranges::count(stack_, &function) > 0) {
      fail("function {} calls itself", operation.op_type);
    }
    if (stack_.size() == deepest_nesting) {
      fail("function {} is nested more than {} deep", operation.op_type, deepest_nesting);
    }
    stack_.push_back(&function);
    const Call call(operation, function, ++call_count_);
    for (const Operation& inner : function.operations) add(call.bind(inner));
    for (const Operation& alias : call.aliases()) add(alias);
    stack_.pop_back();
  }

  OnnxDocument& document_;
  const OnnxTable& table_;
  std::vector<const Function*> stack_;
  std::size_t call_count_ = 0;
  std::size_t inlined_bytes_ = 0;
};

}  // namespace

void inline_functions(OnnxDocument& document, const OnnxTable& table) {
  Inliner inliner(document, table);
  for (Operation& operation : std::exchange(document.operations, {})) {
    inliner.add(std::move(operation));
  }
}

}  // namespace tarn
