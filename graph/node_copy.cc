#include "graph/node_copy.h"

#include <algorithm>

namespace tarn {

Symbol copy_node(const Symbol& result, std::vector<Symbol> inputs, std::vector<ValueType> outputs) {
  const Node& original = result.node();
  auto node = std::make_shared<Node>();
  node->serial = original.serial;
  node->name = original.name;
  node->outputs = std::move(outputs);
  node->output_names = original.output_names;
  node->op = original.op;
  node->attributes = original.attributes;
  node->inputs = std::move(inputs);
  return {std::move(node), 0};
}

Symbol with_inputs(const Symbol& result, std::vector<Symbol> inputs) {
  const Node& node = result.node();
  if (std::ranges::equal(inputs, node.inputs, &Symbol::is)) return result;
  return copy_node(result, std::move(inputs), node.outputs);
}

void relabel(std::vector<Symbol>& values, std::size_t index, const Layout& layout) {
  const Symbol value = values[index];
  std::vector<ValueType> types = value.node().outputs;
  types.data()[value.index()].shape = value.shape().with_layout(layout);
  const Symbol copy = copy_node(value, value.node().inputs, std::move(types));
  for (Symbol& other : values) {
    if (other.defined() && &other.node() == &value.node()) other = copy.sibling(other.index());
  }
}

void inherit_name(const Symbol& heir, const Node& original) {
  const Node& node = heir.node();
  if (node.kind == Node::Kind::op && node.name.empty()) heir.named(original.name);
}

}  // namespace tarn
