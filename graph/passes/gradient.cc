#include "tarn/graph/gradient.h"

#include <algorithm>
#include <ranges>

#include "core/fail.h"
#include "graph/input_use.h"
#include "tarn/graph/graph.h"

namespace tarn {
namespace {

bool can_carry_gradient(InputUse use) { return use == InputUse::data; }

/// For each value, whether it is a floating-point function of one of `sources`.
std::vector<bool> find_dependents(const Graph& graph, const std::vector<Symbol>& sources) {
  std::vector<bool> depends(graph.value_count());
  for (const Symbol& source : sources) {
    if (!is_floating(source.dtype())) {
      fail("{} is {}, and only floating-point values have gradients", source.node().label(),
           source.dtype());
    }
    if (graph.contains(source)) depends[graph.id(source)] = true;
  }
  for (const Symbol& value : graph.nodes()) {
    const Node& node = value.node();
    const std::vector<InputUse> uses = input_uses(node);
    bool any = false;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      any = any || (can_carry_gradient(uses[i]) && depends[graph.id(node.inputs[i])]);
    }
    for (std::size_t i = 0; any && i < node.outputs.size(); ++i) {
      if (is_floating(node.outputs[i].dtype)) depends[graph.id(value) + i] = true;
    }
  }
  return depends;
}

/// The sum of all that has flowed back into each value so far.
class GradientSums {
 public:
  GradientSums(const Registry& registry, const Graph& graph)
      : add_(registry.at(Role::add)), graph_(graph), sums_(graph.value_count()) {}

  void add(const Symbol& value, const Symbol& gradient) {
    if (gradient.dtype() != value.dtype() || !gradient.shape().may_equal(value.shape())) {
      fail("{} is {}, but its gradient is {}", value.node().label(), value.type(), gradient.type());
    }
    Symbol& sum = sums_[graph_.id(value)];
    sum = sum.defined() ? make_node(add_, add_.defaults(), {sum, gradient}) : gradient;
  }

  Symbol of(const Symbol& value) const {
    return graph_.contains(value) ? sums_[graph_.id(value)] : Symbol();
  }

  std::span<const Symbol> of_outputs(const Symbol& first) const {
    return std::span(sums_).subspan(graph_.id(first), first.node().outputs.size());
  }

 private:
  const Op& add_;
  const Graph& graph_;
  std::vector<Symbol> sums_;
};

/// So that profiles and errors can tell backward nodes apart.
void name_after(const Node& forward, const Symbol& gradient, const Graph& graph) {
  const Node& node = gradient.node();
  if (node.kind == Node::Kind::op && node.name.empty() && !forward.name.empty() &&
      !graph.contains(gradient)) {
    gradient.named(forward.name + ".backward");
  }
}

void flow_back(const Symbol& result, const Graph& graph, const std::vector<bool>& depends,
               GradientSums& sums) {
  const Node& node = result.node();
  GradientContext context{result, sums.of_outputs(result), {}};
  if (std::ranges::none_of(context.output_gradients, &Symbol::defined)) return;
  const std::vector<InputUse> uses = input_uses(node);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    context.needed.push_back(can_carry_gradient(uses[i]) && depends[graph.id(node.inputs[i])]);
  }
  if (std::ranges::none_of(context.needed, std::identity())) return;

  const auto* const gradient_of = node.op->find<FGradient>();
  if (gradient_of == nullptr) fail("{} has no gradient, but one is needed", node.label());
  with_context([&] { return "the gradient of " + node.label(); },
               [&] {
                 const std::vector<Symbol> gradients = (*gradient_of)(context);
                 for (std::size_t i = 0; i < std::min(gradients.size(), uses.size()); ++i) {
                   if (context.needed[i] && gradients[i].defined()) {
                     name_after(node, gradients[i], graph);
                     sums.add(node.inputs[i], gradients[i]);
                   }
                 }
               });
}

Symbol make_like(const Op& op, const Symbol& value) {
  return make_node(op, op.defaults(), {value});
}

}  // namespace

std::vector<Symbol> differentiate(const Registry& registry, const std::vector<Symbol>& outputs,
                                  const std::vector<Symbol>& with_respect_to,
                                  const std::vector<Symbol>& seeds) {
  if (!seeds.empty() && seeds.size() != outputs.size()) {
    fail("{} output(s) cannot have {} gradient(s)", outputs.size(), seeds.size());
  }
  const Graph graph(outputs);
  const std::vector<bool> depends = find_dependents(graph, with_respect_to);

  GradientSums sums(registry, graph);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!depends[graph.id(outputs[i])]) continue;
    const bool given = !seeds.empty() && seeds[i].defined();
    sums.add(outputs[i], given ? seeds[i] : make_like(registry.at(Role::ones_like), outputs[i]));
  }
  for (const Symbol& result : std::views::reverse(graph.nodes())) {
    flow_back(result, graph, depends, sums);
  }

  std::vector<Symbol> gradients;
  for (const Symbol& value : with_respect_to) {
    const Symbol sum = sums.of(value);
    gradients.push_back(sum.defined() ? sum : make_like(registry.at(Role::zeros_like), value));
  }
  return gradients;
}

}  // namespace tarn
