#include <algorithm>
#include <list>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/node_copy.h"
#include "graph/passes/optimize.h"
#include "graph/passes/value_map.h"
#include "tarn/graph/layout_choice.h"

namespace tarn {
namespace {

/// Whoever names a layout has chosen it.
bool names_a_layout(const Node& node) {
  const auto is_named = [](const ValueType& type) { return !type.shape.layout().empty(); };
  return std::ranges::any_of(node.outputs, is_named) ||
         std::ranges::any_of(node.inputs, is_named, &Symbol::type);
}

/// Goes forward through the graph. An operator that has a fastest order asks for it, most others
/// follow their inputs, and so a region keeps one order with moves only at its edges.
class LayoutPass final : public LayoutContext {
 public:
  LayoutPass(const BoundGraph& graph, Folder& folder, const Registry& registry, Device target)
      : folder_(folder), registry_(registry), forms_(graph.roots()) {
    device = target;
  }

  void run(BoundGraph& graph) {
    for (const Symbol& original : forms_.graph.nodes()) {
      result = original;
      const std::vector<Arranged> outputs =
          with_context([&] { return node().label(); }, [&] { return arrange_node(); });
      for (int i = 0; i < std::ssize(outputs); ++i)
        forms_[original.sibling(i)] = {outputs.data()[i]};
    }
    graph.replace_roots(
        [&](const Symbol& root) { return in_order(root, AxisOrder::plain(root.shape().rank())); });
  }

  using LayoutContext::input;
  const Arranged& present(std::size_t index) const override {
    return forms_[node().inputs[index]].front();
  }
  Symbol input(std::size_t index, const AxisOrder& order) const override {
    return in_order(node().inputs[index], order);
  }
  bool is_fixed(std::size_t index) const override { return folder_.is_fixed(node().inputs[index]); }

 private:
  std::vector<Arranged> arrange_node() const {
    const auto* const choose = node().op != nullptr ? node().op->find<FCorrectLayout>() : nullptr;
    if (choose != nullptr && !names_a_layout(node()) && !writes_state(node()) &&
        !folder_.is_fixed(result)) {
      std::vector<Arranged> chosen = (*choose)(*this);
      if (!chosen.empty()) return checked(std::move(chosen));
    }
    std::vector<Symbol> inputs;
    for (std::size_t i = 0; i < node().inputs.size(); ++i) inputs.push_back(input(i));
    std::vector<Arranged> outputs;
    for (const Symbol& output : outputs_of(with_inputs(result, std::move(inputs)))) {
      outputs.push_back({output, AxisOrder::plain(output.shape().rank())});
    }
    return outputs;
  }

  /// Also takes off the Layouts that an operator's options put on its results: to a later reader,
  /// the same memory may be another order of other axes.
  std::vector<Arranged> checked(std::vector<Arranged> chosen) const {
    if (chosen.size() != node().outputs.size()) fail("changed its number of outputs for a layout");
    std::vector<Symbol> memory;
    for (const Arranged& output : chosen) memory.push_back(output.memory);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      const TensorType wanted = node().outputs[i].concrete();
      const AxisOrder& order = chosen[i].order;
      if (order.rank() != wanted.shape.size() || memory[i].dtype() != wanted.dtype ||
          memory[i].shape().sizes() != order.arrange(wanted.shape)) {
        fail("gave {} for {} in the order {}", memory[i].type(), wanted, order.axes());
      }
      if (!memory[i].shape().layout().empty()) relabel(memory, i, Layout());
    }
    for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i].memory = memory[i];
    inherit_name(memory[0], node());
    return chosen;
  }

  Symbol in_order(const Symbol& value, const AxisOrder& order) const {
    std::list<Arranged>& forms = forms_[value];
    const auto found = std::ranges::find(forms, order, &Arranged::order);
    if (found != forms.end()) return found->memory;

    const int added = order.rank() - value.shape().rank();
    if (added < 0) fail("cannot put {} in the order {}", value.type(), order.axes());
    Dims shape = Dims::filled(added, 1);
    Dims axes = AxisOrder::plain(added).axes();
    for (int i = 0; i < value.shape().rank(); ++i) {
      shape.push_back(value.shape()[i].size());
      axes.push_back(added + forms.front().order[i]);
    }
    forms.push_back({moved({forms.front().memory, AxisOrder(axes)}, shape, order), order});
    return forms.back().memory;
  }

  Symbol moved(const Arranged& from, const Dims& shape, const AxisOrder& to) const {
    if (from.order.lies_as(to, shape)) return reshaped(from.memory, to.arrange(shape));
    const Symbol source = reshaped(from.memory, from.order.arrange(shape));
    const Dims axes = to.arrange(from.order.inverse().axes());
    return apply(Role::transpose, {{"axes", to_string(axes)}}, source);
  }

  Symbol reshaped(const Symbol& value, const Dims& shape) const {
    if (value.shape().sizes() == shape) return value;
    return apply(Role::reshape, {{"shape", to_string(shape)}, {"allow_zero", "true"}}, value);
  }

  Symbol apply(Role role, const TextAttributes& attributes, const Symbol& value) const {
    const Op& op = registry_.at(role);
    return make_node(op, op.parse(attributes), {value});
  }

  Folder& folder_;
  const Registry& registry_;
  /// The orders in which each value has been made. Its own operator gave the first. In a list, it
  /// stays where `present` showed it while a rule asks for others.
  mutable ValueMap<std::list<Arranged>> forms_;
};

}  // namespace

void choose_layouts(BoundGraph& graph, Folder& folder, const Registry& registry, Device device) {
  LayoutPass(graph, folder, registry, device).run(graph);
}

}  // namespace tarn
