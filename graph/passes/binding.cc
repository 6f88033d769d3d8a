#include "graph/passes/binding.h"

#include <ranges>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/node_copy.h"

namespace tarn {
namespace {

Symbol as_constant(const Symbol& value, std::size_t position, Folder& folder) {
  if (value.node().kind == Node::Kind::constant) return value;
  if (!folder.is_known(value)) {
    fail("input {} decides a shape, but {} is not known before the run", position,
         value.node().label());
  }
  Symbol constant(folder.fold(value)->value());
  if (!folder.is_shared(value)) folder.mark_unshared(constant);
  return constant;
}

Symbol bind_op(const Symbol& result, std::vector<Symbol> inputs, Folder& folder) {
  const Node& node = result.node();
  const std::vector<InputUse> uses = input_uses(node);
  std::vector<ValueType> types;
  std::vector<Tensor> values(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    types.push_back(inputs[i].type());
    if (uses[i] != InputUse::host_value) continue;
    inputs[i] = as_constant(inputs[i], i, folder);
    values[i] = inputs[i].node().constant;
  }
  std::vector<ValueType> outputs = infer(*node.op, {node.attributes, types, values});
  if (outputs.size() != node.outputs.size()) fail("changed its number of outputs at bind");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const TensorType concrete = outputs[i].concrete();
    if (!node.outputs[i].shape.may_equal(outputs[i].shape)) {
      fail(
          "gives {} for these inputs, but the graph was made for {}; if an input has a layout, "
          "declare it",
          concrete, node.outputs[i]);
    }
  }
  return copy_node(result, std::move(inputs), std::move(outputs));
}

}  // namespace

std::vector<Symbol> BoundGraph::roots() const {
  std::vector<Symbol> all = outputs;
  all.insert(all.end(), updates.begin(), updates.end());
  return all;
}

std::vector<std::size_t> find_deciding_inputs(const Model& model) {
  const Graph& graph = model.graph();
  std::vector<bool> deciding(graph.value_count());
  for (const Symbol& result : std::views::reverse(graph.nodes())) {
    const Node& node = result.node();
    bool decides = false;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      decides = decides || deciding[graph.id(result) + i];
    }
    const std::vector<InputUse> uses = input_uses(node);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == InputUse::host_value || (decides && reaches_kernel(uses[i]))) {
        deciding[graph.id(node.inputs[i])] = true;
      }
    }
  }
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < model.inputs().size(); ++i) {
    if (deciding[graph.id(model.inputs()[i])]) positions.push_back(i);
  }
  return positions;
}

BoundGraph bind_graph(const Model& model, std::span<const TensorType> input_types,
                      std::span<const Tensor> input_values, Folder& folder) {
  const Graph& graph = model.graph();
  std::vector<Symbol> bound(graph.value_count());
  BoundGraph result{{}, model.outputs(), model.updates()};
  for (std::size_t i = 0; i < input_types.size(); ++i) {
    const Symbol& declared = model.inputs()[i];
    const ValueType type = ValueType::of(input_types[i]);
    Symbol& value = bound[graph.id(declared)];
    value = result.inputs.emplace_back(input(declared.name(), type.shape, type.dtype));
    if (!input_values[i].defined()) continue;
    value = input_values[i].viewed_as(input_types[i]);
    folder.mark_unshared(value);
  }
  for (const Symbol& value : graph.nodes()) {
    const Node& node = value.node();
    if (node.kind == Node::Kind::input) continue;
    std::vector<Symbol> inputs;
    for (const Symbol& input : node.inputs) inputs.push_back(bound[graph.id(input)]);
    const auto bind_node = [&] { return bind_op(value, std::move(inputs), folder); };
    const Symbol made =
        node.kind == Node::Kind::op ? with_context([&] { return node.label(); }, bind_node) : value;
    std::ranges::move(outputs_of(made), &bound[graph.id(value)]);
  }
  result.replace_roots([&](const Symbol& root) { return bound[graph.id(root)]; });
  return result;
}

}  // namespace tarn
