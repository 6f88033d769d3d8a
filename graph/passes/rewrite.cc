#include "tarn/graph/rewrite.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/node_copy.h"
#include "graph/passes/optimize.h"
#include "graph/passes/reader_counts.h"
#include "graph/passes/value_map.h"
#include "graph/passes/widening.h"

namespace tarn {
namespace {

/// Shows a rule each node that a run would compute, inputs first, and puts in what it gives.
class Rewriter final : public RewriteContext {
 public:
  Rewriter(const BoundGraph& graph, Folder& folder, Device target)
      : folder_(folder), forms_(graph.roots()) {
    device = target;
    for (const Symbol& root : graph.roots()) original_readers_.add(root, 1);
  }

  void run(BoundGraph& graph, const Rewrite& rule) {
    for (const Symbol& original : forms_.graph.nodes()) {
      result = with_inputs(original, forms_[original.node().inputs]);
      std::vector<Symbol> outputs = outputs_of(result);
      for (const Symbol& output : outputs) {
        readers_.adjust(output, original_readers_.of(original.sibling(output.index())));
      }
      if (node().kind == Node::Kind::op && readers_.is_read(node()) && !writes_state(node()) &&
          !is_fixed(result)) {
        with_context([&] { return node().label(); }, [&] { replace(outputs, rule(*this)); });
      }
      forms_.set_outputs(original, std::move(outputs));
    }
    graph.replace_roots([&](const Symbol& root) { return forms_[root]; });
  }

  bool is_fixed(const Symbol& value) const override { return folder_.is_fixed(value); }
  Tensor constant(const Symbol& value) const override {
    return is_fixed(value) ? folder_.fold(value)->value() : Tensor();
  }
  int readers(const Symbol& value) const override { return readers_.of(value); }

 private:
  void replace(std::vector<Symbol>& outputs, std::vector<Symbol> made) {
    if (made.empty()) return;
    made.resize(outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!made[i].defined() && readers(outputs[i]) == 0) continue;
      const ValueType& wanted = outputs[i].type();
      if (made[i].dtype() != wanted.dtype || made[i].shape().dims() != wanted.shape.dims()) {
        fail("a rule gave {} for output {}, which is {}", made[i].type(), i, wanted);
      }
      if (made[i].shape().layout() == wanted.shape.layout()) continue;
      if (made[i].node().kind != Node::Kind::op) return;
      relabel(made, i, wanted.shape.layout());
    }
    std::vector<int> counts;
    for (const Symbol& output : outputs) counts.push_back(readers(output));
    // All new readers come first, so that what both forms read is never let go of.
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (made[i].defined()) readers_.add(made[i], counts[i]);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!made[i].defined()) continue;
      readers_.add(outputs[i], -counts[i]);
      inherit_name(made[i], node());
      outputs[i] = made[i];
    }
  }

  Folder& folder_;
  ValueMap<Symbol> forms_;
  ReaderCounts original_readers_;
  /// In the new graph, with the nodes that are still to come as readers of their inputs' new forms.
  ReaderCounts readers_;
};

template <class Table>
std::vector<Symbol> own_rule(const RewriteContext& context) {
  const Rewrite* const rule = context.node().op->find<Table>();
  return rule != nullptr ? (*rule)(context) : std::vector<Symbol>();
}

std::vector<Symbol> simplify(const RewriteContext& context) {
  if (is_view(context.node()) && context.input(0).shape() == context.result.shape()) {
    return {context.input(0)};
  }
  return own_rule<FSimplify>(context);
}

std::vector<Symbol> absorb(const RewriteContext& context) {
  const std::vector<InputUse> uses = input_uses(context.node());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Symbol& input = context.input(i);
    const Op* const producer = input.node().op;
    const auto* const rule = producer != nullptr ? producer->find<FAbsorb>() : nullptr;
    if (rule == nullptr || uses[i] != InputUse::data) continue;
    if (context.readers(input) != 1 || context.is_fixed(input)) continue;
    std::vector<Symbol> made = (*rule)(context, i);
    if (made.empty()) continue;
    if (made[0].defined()) inherit_name(made[0], input.node());
    return made;
  }
  return {};
}

/// What only copies a Variable is otherwise left out, but an update needs it: another may have
/// written the Variable by then.
Symbol with_its_copies(const Symbol& update, const Symbol& original) {
  std::vector<Symbol> inputs = update.node().inputs;
  for_each_kernel_input(update.node(), [&](const Symbol& input, std::size_t i, InputUse) {
    if (owner_of(input).kind == Node::Kind::variable) inputs[i] = original.node().inputs[i];
  });
  return with_inputs(update, std::move(inputs));
}

}  // namespace

void optimize(BoundGraph& graph, Folder& folder, const Registry& registry, Device device) {
  const auto apply = [&](const Rewrite& rule) { Rewriter(graph, folder, device).run(graph, rule); };
  const std::vector<Symbol> updates = graph.updates;
  if (device.is_cpu()) apply(Widening(registry));
  apply(simplify);
  choose_layouts(graph, folder, registry, device);
  apply(absorb);
  apply(own_rule<FFuse>);
  apply(own_rule<FLower>);
  std::ranges::transform(graph.updates, updates, graph.updates.begin(), with_its_copies);
}

}  // namespace tarn
