#include "tarn/nn/any_batch.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/passes/value_map.h"
#include "tarn/ops/shape.h"

namespace tarn::nn {
namespace {

constexpr const char* batch = "batch";

Dim first_axis(const Symbol& value) { return value.shape().rank() > 0 ? value.shape()[0] : Dim(); }

Symbol any_batch_input(const Symbol& original) {
  if (!first_axis(original).is_known()) return original;
  Shape shape = original.shape();
  shape[0] = batch;
  return input(original.name(), shape, original.dtype());
}

/// Whether it is a reshape that keeps the first axis, and knows its other sizes.
bool keeps_samples(const Symbol& result) {
  return result.node().op == &default_registry().at(Role::reshape) && result.shape().is_known() &&
         result.shape().rank() > 0 && result.shape().sizes().product() > 0 &&
         first_axis(result) == first_axis(result.node().inputs[0]);
}

Symbol remade(const Symbol& original, const std::vector<Symbol>& inputs) {
  const Node& node = original.node();
  if (!keeps_samples(original) || first_axis(inputs[0]).is_known()) {
    return make_node(*node.op, node.attributes, inputs, node.name);
  }
  Dims target = original.shape().sizes();
  target[0] = 0;
  return reshape(inputs[0], target).named(node.name);
}

}  // namespace

Model with_any_batch(const Model& model) {
  std::vector<Symbol> roots = model.inputs();
  roots.insert(roots.end(), model.outputs().begin(), model.outputs().end());
  if (!model.updates().empty()) fail("a model with updates cannot change its batch size");
  ValueMap<Symbol> forms(roots);
  for (const Symbol& original : forms.graph.nodes()) {
    const Node& node = original.node();
    const std::vector<Symbol> inputs = forms[node.inputs];
    Symbol made = node.kind == Node::Kind::input ? any_batch_input(original) : original;
    if (!std::ranges::equal(inputs, node.inputs, &Symbol::is)) {
      made = remade(original, inputs);
      for (const Symbol& output : outputs_of(original)) {
        made.sibling(output.index()).named(output.name());
      }
    }
    forms.set_outputs(original, outputs_of(made));
  }
  const std::vector<Symbol> outputs = forms[model.outputs()];
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!first_axis(outputs[i]).is_known()) continue;
    fail("output \"{}\" would stay {}; export the model with a dynamic batch axis",
         model.output_name(i), outputs[i].shape());
  }
  return {forms[model.inputs()], outputs, {}, model.info()};
}

}  // namespace tarn::nn
