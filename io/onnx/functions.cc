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

/// Functions that each call the next one twice let a small file stand for any number of nodes, and
/// one long name can stand in any number of places. So all that inlining makes is counted.
class Allowance {
 public:
  void take(std::size_t bytes) {
    if ((taken_ += bytes) > most_bytes) {
      fail("the model's functions expand to more than {} MiB of nodes", most_bytes >> 20);
    }
  }

  std::string counted(std::string name) {
    take(sizeof(std::string) + name.size());
    return name;
  }

  const OnnxAttribute& counted(const OnnxAttribute& value) {
    std::visit(
        [&]<class T>(const T& held) {
          if constexpr (std::ranges::range<T>) take(held.size() * sizeof(held[0]));
        },
        value);
    take(sizeof(value));
    return value;
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  std::size_t taken_ = 0;
};

/// One call of a function: what the names and attributes of its body stand for.
class Call {
 public:
  Call(const Operation& call, const Function& function, std::size_t number, Allowance& allowance)
      : call_(call),
        function_(function),
        allowance_(allowance),
        prefix_(fmt::format("{}#{}/", call.op_type, number)) {
    check_signature();
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      allowance_.take(sizeof(std::string) + function.inputs[i].size());
      outer_names_[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    }
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const std::string& outer = call.outputs[i];
      allowance_.take(function.outputs[i].size());
      if (outer.empty() || outer_names_.emplace(function.outputs[i], outer).second) continue;
      allowance_.take(onnx_node_bytes);
      aliases_.push_back({.op_type = "Identity",
                          .inputs = {outer_name(function.outputs[i])},
                          .outputs = {outer},
                          .opset = 1});
    }
  }

  Operation bind(const Operation& inner) const {
    allowance_.take(onnx_node_bytes * std::max<std::size_t>(inner.outputs.size(), 1));
    Operation bound{.op_type = allowance_.counted(inner.op_type),
                    .name = inner.name.empty() ? "" : allowance_.counted(prefix_ + inner.name),
                    .opset = inner.opset,
                    .obstacle = inner.obstacle,
                    .overload = allowance_.counted(inner.overload)};
    for (const std::string& name : inner.inputs) bound.inputs.push_back(outer_name(name));
    for (const std::string& name : inner.outputs) bound.outputs.push_back(outer_name(name));
    for (const auto& [name, value] : inner.attributes) {
      bound.attributes[allowance_.counted(name)] = allowance_.counted(value);
    }
    // A reference to an attribute that has no value leaves the operator's own default.
    for (const auto& [name, source] : inner.references) {
      allowance_.take(sizeof(std::string) + name.size() + source.size());
      const auto& given = call_.attributes.contains(source) ? call_.attributes : function_.defaults;
      if (given.contains(source)) bound.attributes[name] = allowance_.counted(given.at(source));
    }
    return bound;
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
    allowance_.take(sizeof(std::string) + inner.size());
    if (inner.empty()) return inner;
    const auto found = outer_names_.find(inner);
    return allowance_.counted(found == outer_names_.end() ? prefix_ + inner : found->second);
  }

  const Operation& call_;
  const Function& function_;
  Allowance& allowance_;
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
    const Call call(operation, function, ++call_count_, allowance_);
    for (const Operation& inner : function.operations) add(call.bind(inner));
    for (const Operation& alias : call.aliases()) add(alias);
    stack_.pop_back();
  }

  OnnxDocument& document_;
  const OnnxTable& table_;
  std::vector<const Function*> stack_;
  std::size_t call_count_ = 0;
  Allowance allowance_;
};

}  // namespace

void inline_functions(OnnxDocument& document, const OnnxTable& table) {
  Inliner inliner(document, table);
  for (Operation& operation : std::exchange(document.operations, {})) {
    inliner.add(std::move(operation));
  }
}

}  // namespace tarn
