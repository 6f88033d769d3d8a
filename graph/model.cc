#include "tarn/graph/model.h"

#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "graph/fold_cache.h"
#include "graph/input_use.h"

namespace tarn {
namespace {

std::vector<Symbol> joined(std::initializer_list<const std::vector<Symbol>*> lists) {
  std::vector<Symbol> all;
  for (const auto* list : lists) all.insert(all.end(), list->begin(), list->end());
  return all;
}

void check_inputs(const std::vector<Symbol>& inputs, const Graph& graph) {
  std::unordered_set<const Node*> listed;
  std::unordered_set<std::string_view> names;
  for (const Symbol& input : inputs) {
    if (input.node().kind != Node::Kind::input) {
      fail("a model's inputs must come from input(), but one is {}", input.node().label());
    }
    if (!names.insert(input.name()).second) fail("two inputs are named \"{}\"", input.name());
    listed.insert(&input.node());
  }
  for (const Symbol& value : graph.nodes()) {
    if (value.node().kind == Node::Kind::input && !listed.contains(&value.node())) {
      fail("the outputs need {}, which is not among the model's inputs", value.node().label());
    }
  }
}

/// Updates run last, so nothing may depend on one. Several may write one Variable, in their order.
void check_updates(const Model& model) {
  const auto refuse_update = [](const Symbol& value) {
    if (writes_state(value.node())) {
      fail("{} writes state, so it belongs in the updates, and nothing else may use it",
           value.node().label());
    }
  };
  for (const Symbol& output : model.outputs()) refuse_update(output);
  std::unordered_set<const Node*> listed;
  for (const Symbol& update : model.updates()) {
    const Node& node = update.node();
    if (!writes_state(node)) fail("update {} writes no state", node.label());
    if (!listed.insert(&node).second) fail("update {} is listed twice", node.label());
  }

  std::unordered_multimap<const Node*, const Node*> writers;
  for (const Symbol& value : model.graph().nodes()) {
    const Node& node = value.node();
    const std::vector<InputUse> uses = input_uses(node);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      refuse_update(node.inputs[i]);
      if (uses[i] != InputUse::state) continue;
      const Node& target = node.inputs[i].node();
      if (target.kind != Node::Kind::variable) {
        fail("{} can only write a parameter or a buffer, not {}", node.label(), target.label());
      }
      writers.emplace(&target, &node);
    }
  }
  for (const Symbol& update : model.updates()) {
    const std::vector<InputUse> uses = input_uses(update.node());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == InputUse::state) continue;
      const Node* const source = &owner_of(update.node().inputs[i]);
      for (auto [writer, end] = writers.equal_range(source); writer != end; ++writer) {
        if (writer->second == &update.node()) continue;
        fail("{} uses {}, which {} writes", update.node().label(), source->label(),
             writer->second->label());
      }
    }
  }
}

}  // namespace

struct Model::State {
  State(std::vector<Symbol> given_inputs, std::vector<Symbol> given_outputs,
        std::vector<Symbol> given_updates)
      : inputs(std::move(given_inputs)),
        outputs(std::move(given_outputs)),
        updates(std::move(given_updates)),
        graph(joined({&inputs, &outputs, &updates})) {}

  std::vector<Symbol> inputs;
  std::vector<Symbol> outputs;
  std::vector<Symbol> updates;
  Graph graph;
  std::vector<Symbol> variables;
  std::unordered_map<std::string_view, Variable*> variables_by_name;
  FoldCache fold_cache;
  ModelInfo info;
};

Model::Model(std::vector<Symbol> inputs, std::vector<Symbol> outputs, std::vector<Symbol> updates,
             ModelInfo info)
    : state_(std::make_shared<State>(std::move(inputs), std::move(outputs), std::move(updates))) {
  if (graph().nodes().size() > max_nodes) {
    fail("a model of {} nodes is above the limit of {}", graph().nodes().size(), max_nodes);
  }
  state_->info = std::move(info);
  check_inputs(state_->inputs, graph());
  check_updates(*this);
  for (const Symbol& value : graph().nodes()) {
    Variable* const variable = value.node().variable.get();
    if (variable == nullptr) continue;
    if (!state_->variables_by_name.emplace(variable->name(), variable).second) {
      fail("two variables are named \"{}\"; to share one, use the same Symbol", variable->name());
    }
    state_->variables.push_back(value);
  }
}

const std::vector<Symbol>& Model::inputs() const { return state_->inputs; }
const std::vector<Symbol>& Model::outputs() const { return state_->outputs; }
const std::vector<Symbol>& Model::updates() const { return state_->updates; }
const Graph& Model::graph() const { return state_->graph; }
const ModelInfo& Model::info() const { return state_->info; }
const std::vector<Symbol>& Model::variables() const { return state_->variables; }
FoldCache& Model::fold_cache() const { return state_->fold_cache; }

std::string Model::output_name(std::size_t index) const {
  if (index >= outputs().size()) {
    fail("the model has {} output(s), so none with index {}", outputs().size(), index);
  }
  const std::string& name = outputs()[index].name();
  return name.empty() ? fmt::format("output_{}", index) : name;
}

Symbol Model::value(std::string_view name) const {
  Symbol found;
  for (const Symbol& result : graph().nodes()) {
    for (const Symbol& output : outputs_of(result)) {
      if (output.name() != name) continue;
      if (found.defined()) fail("the model has several values named \"{}\"", name);
      found = output;
    }
  }
  if (!found.defined()) fail("the model has no value named \"{}\"", name);
  return found;
}

Variable& Model::variable(std::string_view name) const {
  const auto found = state_->variables_by_name.find(name);
  if (found == state_->variables_by_name.end()) fail("the model has no variable \"{}\"", name);
  return *found->second;
}

}  // namespace tarn
