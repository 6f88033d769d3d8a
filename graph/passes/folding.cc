#include "graph/passes/folding.h"

#include <map>
#include <utility>

#include "core/fail.h"
#include "core/memory_check.h"
#include "graph/fold_cache.h"
#include "graph/input_use.h"
#include "graph/launch.h"
#include "tarn/graph/rewrite.h"

namespace tarn {
namespace {

/// The memory that folding the value takes.
double new_bytes(const Symbol& value) {
  const bool is_made = value.node().kind == Node::Kind::op && !is_view(value.node());
  return is_made ? static_cast<double>(value.type().bytes()) : 0;
}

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
  double input_bytes = 0;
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
    input_bytes += static_cast<double>(node.inputs[i].type().bytes());
  }
  // A fill or a broadcast is cheaper to run each time than to keep.
  constexpr double small_bytes = 64 << 10;
  const auto bytes = static_cast<double>(node.outputs[0].bytes());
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

std::vector<Folder::Step> Folder::steps_toward(const Symbol& value) {
  std::vector<Step> steps;
  std::map<std::pair<const Node*, int>, std::size_t> last_reads;
  const auto key = [](const Symbol& symbol) { return std::pair(&symbol.node(), symbol.index()); };
  work_back(
      value,
      [&](const Symbol& next) { return last_reads.contains(key(next)) || find_folded(next); },
      [&](const Symbol& next) {
        for (const Symbol& input : next.node().inputs) {
          const auto found = last_reads.find(key(input));
          if (found != last_reads.end()) found->second = steps.size();
        }
        last_reads[key(next)] = steps.size();
        steps.push_back({next});
      });
  // Small values stay, because much shape arithmetic shares them. So do those that are wanted a
  // second time, or the branches off a chain would each compute it anew.
  constexpr std::size_t most_kept_bytes = 4096;
  for (const Step& step : steps) {
    if (step.value.is(value) || step.value.type().bytes() <= most_kept_bytes) continue;
    if (std::exchange(facts(step.value).was_dropped, true)) continue;
    steps[last_reads[key(step.value)]].spent.push_back(step.value);
  }
  return steps;
}

std::shared_ptr<Variable> Folder::fold(const Symbol& value) {
  const std::vector<Step> steps = steps_toward(value);
  const auto in_context = [](const Step& step, const auto& work) {
    return with_context([&] { return step.value.node().label(); }, work);
  };
  double live_bytes = 0;
  for (const Step& step : steps) {
    live_bytes += new_bytes(step.value);
    in_context(step, [&] { require_memory(live_bytes, "computing it from constants"); });
    for (const Symbol& spent : step.spent) live_bytes -= new_bytes(spent);
  }
  for (const Step& step : steps) {
    const Tensor result = in_context(step, [&] { return evaluate(step.value); });
    held(step.value) =
        cache_.store(recipe(step.value), std::make_shared<Variable>("", result, false));
    for (const Symbol& spent : step.spent) held(spent) = nullptr;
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
