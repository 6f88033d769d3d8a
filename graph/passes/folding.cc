#include "graph/passes/folding.h"

#include "core/fail.h"
#include "graph/fold_cache.h"
#include "graph/input_use.h"
#include "graph/launch.h"
#include "tarn/graph/rewrite.h"

namespace tarn {
namespace {

constexpr std::size_t small_bytes = std::size_t{64} << 10;

std::size_t bytes_of(const Symbol& value) { return value.type().concrete().bytes(); }

/// Calls `finish` on `root` and on all that it is computed from, inputs first, but goes no further
/// back than values that are done. It keeps its own stack, for very deep graphs.
template <class IsDone, class Finish>
void work_back(const Symbol& root, const IsDone& is_done, const Finish& finish) {
  if (is_done(root)) return;
  std::vector<Symbol> pending{root};
  while (!pending.empty()) {
    const Symbol next = pending.back();
    const std::size_t depth = pending.size();
    if (!is_done(next)) {
      const std::vector<InputUse> uses = input_uses(next.node());
      for (std::size_t i = 0; i < uses.size(); ++i) {
        const Symbol& input = next.node().inputs[i];
        if (uses[i] != InputUse::shape_only && !is_done(input)) pending.push_back(input);
      }
      if (pending.size() > depth) continue;
      finish(next);
    }
    pending.pop_back();
  }
}

}  // namespace

Folder::Folder(const Model& model, int threads) : cache_(model.fold_cache()), threads_(threads) {
  for (const Symbol& update : model.updates()) {
    for_each_kernel_input(update.node(), [&](const Symbol& input, std::size_t, InputUse use) {
      if (use == InputUse::state) written_.insert(input.node().variable.get());
    });
  }
}

Folder::Facts& Folder::facts(const Symbol& value) {
  work_back(
      value, [this](const Symbol& next) { return facts_.contains(&next.node()); },
      [this](const Symbol& next) { facts_.emplace(&next.node(), examine(next)); });
  return facts_.at(&value.node());
}

Folder::Facts Folder::examine(const Symbol& result) const {
  const Node& node = result.node();
  if (node.kind != Node::Kind::op) {
    const bool is_known = node.kind != Node::Kind::input && !written_.contains(node.variable.get());
    return {result, is_known, is_known, true};
  }
  const bool can_run = is_view(node) || node.op->find<FCompute<Cpu>>() != nullptr;
  Facts found{result, can_run, can_run, true};
  std::size_t input_bytes = 0;
  const std::vector<InputUse> uses = input_uses(node);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == InputUse::shape_only) {
      found.is_shared = false;
      continue;
    }
    const Facts& input = facts_.at(&node.inputs[i].node());
    if (!input.is_known) return {result};
    found.is_fixed = found.is_fixed && input.is_fixed;
    found.is_shared = found.is_shared && input.is_shared;
    input_bytes += bytes_of(node.inputs[i]);
  }
  // A fill or a broadcast is cheaper to run each time than to keep.
  const std::size_t bytes = bytes_of(result.sibling(0));
  const bool is_worth_keeping =
      bytes <= small_bytes || bytes / 4 <= input_bytes || node.op->find<FPacksWeights>() != nullptr;
  found.is_fixed = found.is_fixed && is_worth_keeping;
  return found;
}

Recipe Folder::recipe(const Symbol& value) {
  const auto finish = [this](const Symbol& next) {
    const Node& node = next.node();
    Recipe made = Recipe::of(node);
    if (node.variable) {
      folded_variables_.push_back({node.variable.get(), node.variable->version()});
      made.add(folded_variables_.back().version);
    }
    const std::vector<InputUse> uses = input_uses(node);
    for (std::size_t i = 0; i < uses.size(); ++i) {
      const Symbol& input = node.inputs[i];
      made.add(to_string(input.type()));
      if (uses[i] != InputUse::shape_only) made.add(*facts(input).recipe).add(input.index());
    }
    facts(next).recipe = made;
  };
  work_back(value, [this](const Symbol& next) { return facts(next).recipe.has_value(); }, finish);
  return Recipe(*facts(value).recipe).add(value.index());
}

std::shared_ptr<Variable>& Folder::held(const Symbol& value) {
  auto& values = facts(value).values;
  values.resize(value.node().outputs.size());
  return values.data()[value.index()];
}

bool Folder::find_folded(const Symbol& value) {
  std::shared_ptr<Variable>& slot = held(value);
  if (slot) return true;
  slot = cache_.find(recipe(value));
  if (value.node().variable) slot = value.node().variable;
  return slot != nullptr;
}

std::shared_ptr<Variable> Folder::fold(const Symbol& value) {
  std::vector<Symbol> steps;
  work_back(
      value, [this](const Symbol& next) { return find_folded(next); },
      [&](const Symbol& next) {
        const Tensor result =
            with_context([&] { return next.node().label(); }, [&] { return evaluate(next); });
        held(next) = cache_.store(recipe(next), std::make_shared<Variable>("", result, false));
        steps.push_back(next);
      });
  // Weights on their way to being packed would otherwise all be in memory at once.
  for (const Symbol& step : steps) {
    if (!step.is(value) && bytes_of(step) > small_bytes) held(step) = nullptr;
  }
  return held(value);
}

Tensor Folder::evaluate(const Symbol& value) {
  const Node& node = value.node();
  if (node.kind == Node::Kind::constant) return node.constant;
  std::vector<Tensor> inputs(node.inputs.size());
  for_each_kernel_input(node, [&](const Symbol& input, std::size_t i, InputUse) {
    inputs[i] = held(input)->value();
  });
  if (is_view(node)) return inputs[0].viewed_as(value.type().concrete());

  const auto index = static_cast<std::size_t>(value.index());
  std::vector<Tensor> outputs(node.outputs.size());
  std::vector<Request> requests(node.outputs.size(), Request::null);
  outputs[index] = Tensor::empty(value.type().concrete());
  requests[index] = Request::write;
  const Kernel kernel =
      prepare_kernel(*node.op, BoundSpec(node).with(requests, {.threads = threads_}));
  run_once(kernel, Device::cpu(), inputs, outputs);
  return outputs[index];
}

}  // namespace tarn
