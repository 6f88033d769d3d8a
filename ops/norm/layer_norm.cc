// The LayerNorm operator and its backward operator.

#include "core/fail.h"
#include "ops/norm/channel_norm.h"
#include "ops/norm/layer_rules.h"
#include "ops/norm/plan.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"

namespace tarn::norms {
namespace {

/// Checks every input that the node has, and gives the type of its statistics.
ValueType check_layer_inputs(const InferContext& context) {
  const auto& options = context.options<LayerNormOptions>();
  check_epsilon(options.epsilon);
  const auto& [x, dtype] = context.inputs[x_input];
  ValueType parameter{Shape::of_unknown_rank(), dtype};
  ValueType statistics{x.with_layout({}), statistics_type(dtype)};
  if (x.has_rank()) {
    const int first = resolve_axis(options.axis, x);
    parameter.shape = Shape(std::vector(x.dims().begin() + first, x.dims().end()));
    for (int axis = first; axis < x.rank(); ++axis) statistics.shape[axis] = 1;
  }
  require_like("the scale", context.inputs[scale_input], parameter);
  require_like("the bias", context.inputs[bias_input], parameter);
  if (context.input_count() > other_input) {
    require_like("the mean", context.inputs[mean_input], statistics);
    require_like("the inverse deviation", context.inputs[spread_input], statistics);
    require_like("the output's gradient", context.inputs[other_input], context.inputs[x_input]);
  }
  return statistics;
}

Plan make_layer_plan(Step step, const KernelSpec& spec) {
  const auto& options = spec.options<LayerNormOptions>();
  const Dims& x = spec.inputs[x_input].shape;
  const int first = resolve_axis(options.axis, x);
  return {{.step = step,
           .is_layer = true,
           .rows = x.slice(0, first).product(),
           .channels = x.slice(first, x.size()).product(),
           .epsilon = options.epsilon},
          spec};
}

/// Runs in the order in which x lies, if that keeps the normalised axes last.
std::vector<Arranged> follow_x(Step step, const LayoutContext& context) {
  const AxisOrder& order = context.present(x_input).order;
  const auto& options = context.options<LayerNormOptions>();
  for (int i = resolve_axis(options.axis, context.shape(x_input)); i < order.rank(); ++i) {
    if (order[i] != i) return {};
  }
  std::vector<Symbol> inputs;
  for (std::size_t i = 0; i < context.node().inputs.size(); ++i) {
    inputs.push_back(i == scale_input || i == bias_input ? context.input(i)
                                                         : context.input(i, order));
  }
  std::vector<Arranged> outputs;
  for (const Symbol& output : outputs_of(make_node(*context.node().op, options, inputs))) {
    const bool is_of_parameter = step == Step::backward && output.index() != 0;
    outputs.push_back({output, is_of_parameter ? AxisOrder::plain(output.shape().rank()) : order});
  }
  return outputs;
}

/// What flows into x through the outputs for the mean and the inverse deviation.
Symbol through_statistics(const GradientContext& context) {
  const Symbol& x = context.input(x_input);
  const Symbol mean = context.output(1);
  const Symbol inverse = context.output(2);
  const auto gradient = [&](std::size_t i) {
    return context.dy(i).defined() ? context.dy(i) : zeros_like(mean);
  };
  const Symbol count = sum(ones_like(cast_like(context.input(scale_input), mean)));
  const Symbol slope = gradient(2) * inverse * inverse * inverse;
  return cast_like((gradient(1) - (cast_like(x, mean) - mean) * slope) / count, x);
}

std::vector<Symbol> gradient(const GradientContext& context) {
  if (!context.dy().defined()) return {through_statistics(context)};
  std::vector<Symbol> gradients = outputs_of(
      call_op("LayerNormBackward", context.options<LayerNormOptions>(), context.input(x_input),
              context.input(scale_input), context.input(bias_input), context.output(1),
              context.output(2), context.dy()));
  if (context.dy(1).defined() || context.dy(2).defined()) {
    gradients[x_input] = gradients[x_input] + through_statistics(context);
  }
  return gradients;
}

Op& add_op(Registry& registry, Step step, const char* name, const char* summary) {
  return add_planned_op(registry, name, summary,
                        [step](const KernelSpec& spec) { return make_layer_plan(step, spec); })
      .options<LayerNormOptions>(
          {{"axis", &LayerNormOptions::axis}, {"epsilon", &LayerNormOptions::epsilon}})
      .set<FCorrectLayout>(
          [step](const LayoutContext& context) { return follow_x(step, context); });
}

}  // namespace

void register_layer_norm(Registry& registry) {
  add_op(registry, Step::forward, "LayerNorm", "Normalises over the last axes")
      .inputs(3)
      .set<FInferShape>([](const InferContext& context) {
        const Shape statistics = check_layer_inputs(context).shape;
        return std::vector{context.shape(x_input), statistics, statistics};
      })
      .set<FInferType>([](const InferContext& context) {
        const DType x = context.dtype(x_input);
        return std::vector{x, statistics_type(x), statistics_type(x)};
      })
      .set<FGradient>(gradient)
      .set<FWidens>({})
      .set<FAbsorb>(absorb_scale_or_bias);
  registry.at("Div").set<FSimplify>(find_layer_norm);

  add_op(registry, Step::backward, "LayerNormBackward", "The gradients of a layer norm")
      .inputs(6)
      .set<FInferShape>([](const InferContext& context) {
        check_layer_inputs(context);
        return std::vector{context.shape(x_input), context.shape(scale_input),
                           context.shape(bias_input)};
      });
}

}  // namespace tarn::norms
