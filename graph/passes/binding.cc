#include "graph/passes/binding.h"

#include <algorithm>
#include <ranges>

#include "core/fail.h"
#include "graph/fold_cache.h"
#include "graph/input_use.h"
#include "graph/launch.h"

namespace tarn {
namespace {

std::shared_ptr<Variable> hold(const Tensor& value) {
  return std::make_shared<Variable>("", value, /*trainable=*/false);
}

/// A fill or a broadcast is cheaper to run each time than to keep.
bool is_worth_keeping(std::size_t bytes, std::size_t input_bytes) {
  constexpr std::size_t small = std::size_t{64} << 10;
  return bytes <= small || bytes / 4 <= input_bytes;
}

}  // namespace

std::vector<bool> find_deciding_values(const Graph& graph) {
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
  return deciding;
}

Binding::Binding(const Model& model, std::span<const TensorType> input_types,
                 std::span<const Tensor> input_values, Mode mode, int threads)
    : graph_(model.graph()),
      cache_(model.fold_cache()),
      mode_(mode),
      threads_(threads),
      facts_(graph_.value_count()) {
  bind_leaves(model, input_types, input_values);
  const std::vector<bool> deciding = find_deciding_values(graph_);
  for (const Symbol& result : graph_.nodes()) {
    if (result.node().kind != Node::Kind::op) continue;
    with_context([&] { return result.node().label(); }, [&] { bind_op(result, deciding); });
  }
}

void Binding::bind_leaves(const Model& model, std::span<const TensorType> input_types,
                          std::span<const Tensor> input_values) {
  for (std::size_t i = 0; i < input_types.size(); ++i) {
    const bool is_given = input_values[i].defined();
    facts(model.inputs()[i]) = {input_types[i], is_given, false, 0,
                                is_given ? hold(input_values[i]) : nullptr};
  }
  for (const Symbol& value : graph_.nodes()) {
    const Node& node = value.node();
    if (node.kind == Node::Kind::constant) {
      facts(value) = {node.constant.type(), true, true, 0, nullptr};
    } else if (node.kind == Node::Kind::variable) {
      facts(value) = {node.variable->type(), true, true, node.variable->version(), node.variable};
    }
  }
  for (const Symbol& update : model.updates()) {
    const std::vector<InputUse> uses = input_uses(update.node());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      if (uses[i] == InputUse::state) facts(update.node().inputs[i]).is_fixed = false;
    }
  }
}

void Binding::bind_op(const Symbol& result, const std::vector<bool>& deciding) {
  const Node& node = result.node();
  const std::vector<InputUse> uses = input_uses(node);
  const std::vector<TensorType> outputs =
      infer_concrete(*node.op, node.attributes, input_types(node), host_values(node));
  if (outputs.size() != node.outputs.size()) fail("changed its number of outputs at bind");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!node.outputs[i].shape.may_equal(outputs[i].shape)) {
      fail(
          "gives {} for these inputs, but the graph was made for {}; if an input has a layout, "
          "declare it",
          outputs[i], node.outputs[i]);
    }
  }

  bool can_fold = is_view(node) || node.op->find<FCompute<Cpu>>() != nullptr;
  bool is_shared = true;
  std::uint64_t version = 0;
  std::size_t input_bytes = 0;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Facts& input = facts(node.inputs[i]);
    is_shared = is_shared && input.is_shared;
    version = std::max(version, input.version);
    if (uses[i] == InputUse::shape_only) continue;
    can_fold = can_fold && input.is_fixed;
    input_bytes += input.type.bytes();
  }

  bool any_fixed = false;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t id = graph_.id(result) + i;
    const bool is_fixed =
        (is_worth_keeping(outputs[i].bytes(), input_bytes) || deciding[id]) && can_fold;
    facts_[id] = {outputs[i], is_fixed, is_shared, version, nullptr};
    any_fixed = any_fixed || is_fixed;
  }
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const Variable* const variable = node.inputs[i].node().variable.get();
    const bool is_folded_in =
        uses[i] == InputUse::host_value || (any_fixed && uses[i] == InputUse::data);
    if (variable != nullptr && is_folded_in) {
      folded_variables_.push_back({variable, facts(node.inputs[i]).version});
    }
  }
}

std::vector<TensorType> Binding::input_types(const Node& node) const {
  std::vector<TensorType> types;
  for (const Symbol& input : node.inputs) types.push_back(type(input));
  return types;
}

std::vector<TensorType> Binding::output_types(const Symbol& result) const {
  std::vector<TensorType> types;
  for (int i = 0; i < std::ssize(result.node().outputs); ++i) {
    types.push_back(type(result.sibling(i)));
  }
  return types;
}

std::vector<Tensor> Binding::host_values(const Node& node) {
  const std::vector<InputUse> uses = input_uses(node);
  std::vector<Tensor> values(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] != InputUse::host_value) continue;
    if (!is_fixed(node.inputs[i])) {
      fail("input {} decides a shape, but {} is not known before the run", i,
           node.inputs[i].node().label());
    }
    values[i] = fold(node.inputs[i])->value();
  }
  return values;
}

bool Binding::find_folded(const Symbol& value) {
  Facts& known = facts(value);
  if (!known.value && known.is_shared) {
    known.value = cache_.find({graph_.id(value), mode_}, known.version);
  }
  return known.value != nullptr;
}

std::shared_ptr<Variable> Binding::fold(const Symbol& value) {
  // Works back only as far as values that some plan has already, and without recursion.
  std::vector<Symbol> pending{value};
  while (!pending.empty()) {
    const Symbol next = pending.back();
    const std::size_t depth = pending.size();
    if (!find_folded(next)) {
      const std::vector<InputUse> uses = input_uses(next.node());
      for (std::size_t i = 0; i < uses.size(); ++i) {
        const Symbol& input = next.node().inputs[i];
        if (uses[i] != InputUse::shape_only && !find_folded(input)) pending.push_back(input);
      }
      if (pending.size() > depth) continue;
      Facts& known = facts(next);
      known.value = hold(with_context([&] { return next.node().label(); },  //
                                      [&] { return evaluate(next); }));
      if (known.is_shared) cache_.store({graph_.id(next), mode_}, known.version, known.value);
    }
    pending.pop_back();
  }
  return facts(value).value;
}

Tensor Binding::evaluate(const Symbol& value) {
  const Node& node = value.node();
  if (node.kind == Node::Kind::constant) return node.constant;
  const std::vector<InputUse> uses = input_uses(node);
  std::vector<Tensor> inputs(uses.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (reaches_kernel(uses[i])) inputs[i] = facts(node.inputs[i]).value->value();
  }
  if (is_view(node)) return inputs[0].viewed_as(type(value));

  const auto index = static_cast<std::size_t>(value.index());
  std::vector<Tensor> outputs(node.outputs.size());
  std::vector<Request> requests(node.outputs.size(), Request::null);
  outputs[index] = Tensor::empty(type(value));
  requests[index] = Request::write;
  const Kernel kernel =
      prepare_kernel(*node.op, {node.attributes, input_types(node), output_types(value), requests,
                                host_values(node), Device::cpu(), threads_, mode_});
  run_once(kernel, Device::cpu(), inputs, outputs);
  return outputs[index];
}

}  // namespace tarn
