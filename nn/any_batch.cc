#include "tarn/nn/any_batch.h"

#include <algorithm>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/passes/value_map.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/shape.h"

namespace tarn::nn {
namespace {

Dim first_axis(const Symbol& value) { return value.shape().rank() > 0 ? value.shape()[0] : Dim(); }

Symbol with_first_axis(const Symbol& original, const Dim& size) {
  Shape shape = original.shape();
  shape[0] = size;
  return input(original.name(), shape, original.dtype());
}

/// Whether a node keeps the first axis of its input, and knows its other sizes.
bool keeps_samples(const Symbol& result) {
  return result.shape().is_known() && result.shape().rank() > 0 &&
         result.shape().sizes().product() > 0 &&
         first_axis(result) == first_axis(result.node().inputs[0]);
}

/// Whether it is a resize of the whole input to the very sizes that it is given.
bool resizes_to_sizes(const Node& node) {
  const auto* const options = std::any_cast<ResizeOptions>(&node.attributes);
  return options != nullptr && options->aspect_ratio == AspectRatio::stretch &&
         options->coordinates != ResizeCoordinates::tf_crop_and_resize &&
         (!options->size.empty() || is_integer(node.inputs.back().dtype()));
}

Symbol remade(const Symbol& original, const std::vector<Symbol>& inputs) {
  const Node& node = original.node();
  if (keeps_samples(original) && first_axis(inputs[0]) != first_axis(original)) {
    Dims sizes = original.shape().sizes();
    if (node.op == &default_registry().at(Role::reshape)) {
      sizes[0] = 0;
      return reshape(inputs[0], sizes).named(node.name);
    }
    if (resizes_to_sizes(node)) {
      auto options = std::any_cast<ResizeOptions>(node.attributes);
      options.axes = AxisOrder::plain(sizes.size()).axes().slice(1, sizes.size());
      return resize(inputs[0], sizes.slice(1, sizes.size()), options).named(node.name);
    }
  }
  return make_node(*node.op, node.attributes, inputs, node.name);
}

/// Each value of the model, for batches of `size`.
ValueMap<Symbol> with_batch(const Model& model, const Dim& size) {
  ValueMap<Symbol> forms({model.graph().nodes().begin(), model.graph().nodes().end()});
  for (const Symbol& original : forms.graph.nodes()) {
    const Node& node = original.node();
    const std::vector<Symbol> inputs = forms[node.inputs];
    Symbol made = original;
    if (node.kind == Node::Kind::input && first_axis(original) == first_axis(model.inputs()[0])) {
      made = with_first_axis(original, size);
    } else if (!std::ranges::equal(inputs, node.inputs, &Symbol::is)) {
      made = remade(original, inputs);
      for (const Symbol& output : outputs_of(original)) {
        made.sibling(output.index()).named(output.name());
      }
    }
    forms.set_outputs(original, outputs_of(made));
  }
  return forms;
}

/// A result that keeps its old size mixes or drops samples, and a later broadcast would hide that.
void check_all_follow(const ValueMap<Symbol>& forms) {
  const auto stays = [&](const Symbol& value) { return forms[value].shape() == value.shape(); };
  for (const Symbol& result : forms.graph.nodes()) {
    if (!result.shape().is_known() || !stays(result)) continue;
    for_each_kernel_input(result.node(), [&](const Symbol& input, auto...) {
      if (!stays(input)) fail("{} would stay {}", result.node().label(), result.shape());
    });
  }
}

}  // namespace

Model with_any_batch(const Model& model) {
  if (!model.updates().empty()) fail("a model with updates cannot change its batch size");
  if (model.inputs().empty() || !first_axis(model.inputs()[0]).is_known()) return model;
  // A size that few layers have.
  const std::int64_t trial = first_axis(model.inputs()[0]).size() == 23 ? 29 : 23;
  with_context(
      [&] {
        return fmt::format("export the model with a dynamic batch axis; at {} samples", trial);
      },
      [&] { check_all_follow(with_batch(model, trial)); });
  const ValueMap<Symbol> forms = with_batch(model, "batch");
  return {forms[model.inputs()], forms[model.outputs()], {}, model.info()};
}

}  // namespace tarn::nn
