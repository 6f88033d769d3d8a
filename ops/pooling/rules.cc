#include "ops/pooling/rules.h"

#include "ops/elementwise/inspect.h"
#include "ops/pooling/plan.h"
#include "tarn/ops/pool_options.h"
#include "tarn/ops/registry.h"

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

}  // namespace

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
