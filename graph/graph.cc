#include "tarn/graph/graph.h"

namespace tarn {

Graph::Graph(const std::vector<Symbol>& roots) {
  // Depth first with an explicit stack. Nodes cannot change their inputs, so there is no cycle.
  struct Visit {
    const Symbol* value;
    std::size_t next_input = 0;
  };
  std::vector<Visit> stack;
  for (const Symbol& root : roots) {
    if (!contains(root)) stack.push_back({&root});
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const Node& node = visit.value->node();
      if (visit.next_input < node.inputs.size()) {
        const Symbol& input = node.inputs[visit.next_input++];
        if (!contains(input)) stack.push_back({&input});
        continue;
      }
      first_value_.emplace(&node, value_count_);
      value_count_ += node.outputs.size();
      nodes_.push_back(visit.value->sibling(0));
      stack.pop_back();
    }
  }
}

}  // namespace tarn
