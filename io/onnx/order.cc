// Which of a document's operations are needed, and in what order.

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "io/onnx/document.h"

namespace tarn {
namespace {

using Operation = OnnxDocument::Operation;
/// The operation that gives each value, or null for inputs and initializers.
using Producers = std::unordered_map<std::string_view, Operation*>;

Producers find_producers(OnnxDocument& document) {
  Producers producers;
  const auto add = [&](const std::string& name, Operation* operation) {
    if (!producers.emplace(name, operation).second) fail("two values are named \"{}\"", name);
  };
  for (const auto& input : document.inputs) add(input.name, nullptr);
  for (const auto& initializer : document.initializers) add(initializer.name, nullptr);
  for (Operation& operation : document.operations) {
    for (const std::string& output : operation.outputs) {
      if (!output.empty()) add(output, &operation);
    }
  }
  return producers;
}

/// The roots and all that they read from, inputs first. It keeps its own stack, for deep graphs.
std::vector<Operation*> in_dependency_order(const std::vector<Operation*>& roots,
                                            const Producers& producers) {
  struct Visit {
    Operation* operation;
    std::size_t next_input = 0;
  };
  std::vector<Visit> path;
  std::unordered_map<const Operation*, bool> is_finished{{nullptr, true}};
  std::vector<Operation*> order;
  for (Operation* const root : roots) {
    if (is_finished.emplace(root, false).second) path.push_back({root});
    while (!path.empty()) {
      Operation* const current = path.back().operation;
      if (path.back().next_input == current->inputs.size()) {
        is_finished[current] = true;
        order.push_back(current);
        path.pop_back();
        continue;
      }
      const std::string& input = current->inputs[path.back().next_input++];
      if (input.empty()) continue;
      const auto producer = producers.find(input);
      if (producer == producers.end()) {
        fail("{}: nothing in the graph gives its input \"{}\"", current->label(), input);
      }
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

std::vector<Operation> needed_operations(OnnxDocument& document) {
  const Producers producers = find_producers(document);
  std::vector<Operation*> roots;
  for (const auto& output : document.outputs) {
    if (!producers.contains(output.name)) {
      fail("nothing in the graph gives the output \"{}\"", output.name);
    }
    roots.push_back(producers.at(output.name));
  }
  std::vector<Operation*> needed = in_dependency_order(roots, producers);
  // A second walk keeps the file's own order where that is valid.
  std::ranges::sort(needed);
  std::vector<Operation> operations;
  for (Operation* const operation : in_dependency_order(needed, producers)) {
    operations.push_back(std::move(*operation));
  }
  return operations;
}

}  // namespace

void keep_needed(OnnxDocument& document, const std::vector<std::string>& chosen) {
  if (!chosen.empty()) document.outputs.clear();
  for (const std::string& name : chosen) document.outputs.push_back({name});
  if (document.outputs.empty()) fail("the graph has no outputs");
  document.operations = needed_operations(document);

  std::unordered_set<std::string_view> read;
  for (const auto& output : document.outputs) read.insert(output.name);
  for (const Operation& operation : document.operations) {
    read.insert(operation.inputs.begin(), operation.inputs.end());
  }
  const auto is_unread = [&](const auto& value) { return !read.contains(value.name); };
  for (const auto& initializer : document.initializers) {
    // Damage refuses a file wherever it is, unless the caller asks for only a part.
    if (chosen.empty() || !is_unread(initializer)) initializer.check();
  }
  std::erase_if(document.initializers, is_unread);
  if (!chosen.empty()) std::erase_if(document.inputs, is_unread);
}

}  // namespace tarn
