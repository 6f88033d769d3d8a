#include "ops/pooling/rules.h"

#include <algorithm>
#include <limits>

#include "ops/elementwise/inspect.h"
#include "ops/pooling/plan.h"
#include "ops/shape/bound_pad.h"
#include "tarn/ops/pool_options.h"
#include "tarn/ops/registry.h"
#include "tarn/ops/shape.h"

namespace tarn::pooling {
namespace {

/// Pooling is fast in both orders, so it follows x. Backward then follows the forward pass, whose
/// workspace it may read. That is opaque, and alone has one axis.
std::vector<Arranged> in_order_of(const LayoutContext& context, std::size_t x) {
  const AxisOrder& order = context.present(x).order;
  PoolOptions options = context.options<PoolOptions>();
  if (!options.layout.empty() || order.is_plain() || order.layout().empty()) return {};
  options.layout = order.layout();
  const auto order_of = [&](const Symbol& value) {
    return value.shape().rank() == 1 ? AxisOrder::plain(1) : order;
  };
  std::vector<Symbol> inputs;
  for (const Symbol& input : context.node().inputs) {
    inputs.push_back(context.input(inputs.size(), order_of(input)));
  }
  std::vector<Arranged> outputs;
  for (const Symbol& output : outputs_of(make_node(*context.node().op, options, inputs))) {
    outputs.push_back({output, order_of(output)});
  }
  return outputs;
}

bool may_have_empty_window(const Axis& axis) {
  return axis.dilation > 1 || axis.window(0).taps() == 0 || axis.window(axis.out - 1).taps() == 0;
}

/// Whether the pooling's own padding can stand for cells of this value.
bool pads_with(const PoolOptions& options, double value) {
  return value == (options.type == PoolType::max ? -std::numeric_limits<double>::infinity() : 0);
}

/// Whether the windows give the same once `axis` has `before` and `after` of its cells as padding.
bool may_become_padding(const PoolOptions& options, Axis axis, std::int64_t before,
                        std::int64_t after) {
  if (before < 0 || after < 0 || axis.pad_end < 0) return false;
  const bool overhangs = axis.window(axis.out - 1).padded_taps < axis.kernel;
  const bool has_padding = axis.pad_begin > 0 || axis.pad_end > 0;
  if (overhangs || (options.type == PoolType::avg && has_padding && !options.count_include_pad)) {
    return false;
  }
  // A window with no cell of the input gives the lowest finite value, not -inf.
  axis.in -= before + after;
  axis.pad_begin += before;
  return options.type != PoolType::max || !may_have_empty_window(axis);
}

}  // namespace

bool may_give_lowest(const Node& node) {
  const auto& options = std::any_cast<const PoolOptions&>(node.attributes);
  const Geometry geometry = make_geometry(options, node.inputs[0].type().concrete());
  return options.type == PoolType::max && std::ranges::any_of(geometry.axes, may_have_empty_window);
}

std::vector<Symbol> fold_pad(const RewriteContext& context) {
  const auto& options = context.options<PoolOptions>();
  const Symbol& padded = context.input(0);
  const std::optional<shapes::BoundPad> pad = shapes::bound_pad(context, padded);
  if (!pad || pad->mode != PadMode::constant || !pad->value || !pads_with(options, *pad->value) ||
      options.kernel.empty()) {
    return {};
  }
  // Indices and the workspace count the padded cells.
  for (const Symbol& output : outputs_of(context.result)) {
    if (output.index() > 0 && context.readers(output) > 0) return {};
  }
  const Geometry geometry = make_geometry(options, padded.type().concrete());
  const int rank = options.kernel.size();
  const int first = first_spatial_axis(layout_of(options.layout, padded.shape()));
  PoolOptions wider = options;
  wider.pad = wider.pad_begin = wider.pad_end = {};
  wider.convention = PoolConvention::valid;
  wider.count_include_pad = true;
  for (int i = 0; i < pad->before.size(); ++i) {
    if (i < first || i >= first + rank) {
      if (pad->before[i] != 0 || pad->after[i] != 0) return {};
      continue;
    }
    const Axis& axis = geometry.axes[3 - rank + i - first];
    if (!may_become_padding(options, axis, pad->before[i], pad->after[i])) return {};
    wider.pad_begin.push_back(axis.pad_begin + pad->before[i]);
    wider.pad_end.push_back(axis.pad_end + pad->after[i]);
  }
  const Symbol y = make_node(*context.node().op, wider, {pad->input});
  if (y.shape().dims() != context.result.shape().dims()) return {};
  return {y};
}

std::vector<Symbol> drop_layout_of_gradient(const RewriteContext& context) {
  std::vector<Symbol> inputs = context.node().inputs;
  const Shape dy = inputs[dy_input].shape();
  if (dy.layout().empty() || !inputs[x_input].shape().layout().empty() ||
      !context.options<PoolOptions>().layout.empty()) {
    return {};
  }
  inputs[dy_input] = call_op("Reshape", ReshapeOptions{dy.sizes(), true}, inputs[dy_input]);
  return {make_node(*context.node().op, context.node().attributes, std::move(inputs))};
}

FCorrectLayout::Value follow_input(std::size_t x_position) {
  return [=](const LayoutContext& context) { return in_order_of(context, x_position); };
}

// A gradient reaches only the cell that a window chose, and that cell's value is the window's
// result. So ReLU's mask can come from the small result, and its large output need not be kept.
std::vector<Symbol> absorb_activation_gradient(const RewriteContext& reader, std::size_t input) {
  if (input != 0 || !elementwise::computes(reader.result, elementwise::BackwardOp::relu)) return {};
  const Node& backward = reader.input(0).node();
  const Symbol& workspace = backward.inputs[saved_input];
  const Node& forward = workspace.node();
  if (forward.op != &default_registry().at("Pooling") || !forward.inputs[0].is(reader.input(1))) {
    return {};
  }
  std::vector<Symbol> inputs = backward.inputs;
  inputs[dy_input] = make_node(*reader.node().op, reader.node().attributes,
                               {inputs[dy_input], workspace.sibling(0)});
  return {make_node(*backward.op, backward.attributes, std::move(inputs))};
}

}  // namespace tarn::pooling
