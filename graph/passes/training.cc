#include "tarn/graph/training.h"

#include "core/fail.h"
#include "graph/node_copy.h"
#include "graph/passes/value_map.h"

namespace tarn {

bool TrainingContext::is_frozen(const Symbol& value) const {
  const Variable* const variable = value.node().variable.get();
  return variable != nullptr && training.is_frozen && training.is_frozen(*variable);
}

TrainingGraph in_training(const std::vector<Symbol>& outputs, const TrainingOptions& options) {
  ValueMap<Symbol> forms(outputs);
  TrainingGraph result;
  std::int64_t node_number = 0;
  for (const Symbol& original : forms.graph.nodes()) {
    const Node& node = original.node();
    const Symbol copy = with_inputs(original, forms[node.inputs]);
    forms.set_outputs(original, outputs_of(copy));
    const auto* const form_of = node.op != nullptr ? node.op->find<FTrainingForm>() : nullptr;
    if (form_of == nullptr) continue;
    const std::vector<Symbol> replaced =
        with_context([&] { return node.label(); },
                     [&] { return (*form_of)({copy, options, node_number++, result.updates}); });
    if (replaced.empty()) continue;
    if (replaced.size() != node.outputs.size()) {
      fail("{} has {} output(s), but {} in training", node.label(), node.outputs.size(),
           replaced.size());
    }
    if (!forms.graph.contains(replaced[0])) inherit_name(replaced[0], node);
    forms.set_outputs(original, replaced);
  }
  result.outputs = forms[outputs];
  return result;
}

}  // namespace tarn
