// The operators of batch, instance and group norm: inference, plans, layouts and gradients.

#include "ops/norm/channel_norm.h"

#include <cmath>

#include "core/fail.h"
#include "ops/families.h"
#include "ops/norm/plan.h"
#include "ops/repeatable.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace norms {

std::span<const std::string_view> enum_names(Scope) {
  static constexpr std::string_view names[] = {"batch", "instance", "group"};
  return names;
}

ChannelOptions common_options(const Attributes& attributes) {
  if (const auto* batch = std::any_cast<BatchNormOptions>(&attributes)) {
    return {Scope::batch, 1, batch->epsilon, batch->axis};
  }
  if (const auto* instance = std::any_cast<InstanceNormOptions>(&attributes)) {
    return {Scope::instance, 1, instance->epsilon, instance->axis};
  }
  if (const auto* group = std::any_cast<GroupNormOptions>(&attributes)) {
    return {Scope::group, group->groups, group->epsilon, group->axis};
  }
  return std::any_cast<ChannelOptions>(attributes);
}

int channel_axis(const ChannelOptions& options, const Shape& x) {
  const int named = x.layout().empty() ? 1 : x.layout().axis_of('C');
  const int axis = resolve_axis(options.axis.value_or(named), x);
  if (options.scope != Scope::batch && (axis == 0 || x.layout().axis_of('N') > 0)) {
    fail("the samples of {} must lie along axis 0, and its channels along another", x);
  }
  return axis;
}

void check_epsilon(double epsilon) {
  if (!std::isfinite(epsilon) || epsilon < 0) fail("epsilon must be 0 or more, but is {}", epsilon);
}

namespace {

void require_floats(const char* name, const ValueType& given, const Shape& shape) {
  if (!is_floating(given.dtype) || !given.shape.may_equal(shape)) {
    fail("{} must be floating-point and of shape {}, but is {}", name, shape, given);
  }
}

/// Checks every input that the node has, and gives the shape of its statistics.
Shape check_inputs(const InferContext& context) {
  const ChannelOptions options = common_options(context.attributes);
  check_epsilon(options.epsilon);
  const Shape& x = context.shape(x_input);
  Dim channels = x.has_rank() ? x[channel_axis(options, x)] : Dim();
  require_floats("the scale", context.inputs[scale_input], {channels});
  if (context.shape(scale_input).is_known()) channels = context.shape(scale_input)[0];
  require_floats("the bias", context.inputs[bias_input], {channels});
  if (options.groups < 1 || (channels.is_known() && channels.size() % options.groups != 0)) {
    fail("{} channels do not make {} equal groups", channels, options.groups);
  }

  const Dim samples = x.has_rank() ? x[0] : Dim();
  const Dim groups = options.scope == Scope::group ? options.groups : channels;
  const Shape statistics = options.scope == Scope::batch ? Shape{groups} : Shape{samples, groups};
  if (context.input_count() > spread_input) {
    require_floats("the mean", context.inputs[mean_input], statistics);
    require_floats("the variance", context.inputs[spread_input], statistics);
  }
  if (context.input_count() > other_input) {
    require_like("the last input", context.inputs[other_input], context.inputs[x_input]);
  }
  return statistics;
}

std::vector<Shape> infer_shapes(Step step, const InferContext& context) {
  const Shape statistics = check_inputs(context);
  const Shape& x = context.shape(x_input);
  if (step == Step::apply) return {x};
  if (step == Step::forward) return {x, statistics, statistics};
  return {x, context.shape(scale_input), context.shape(bias_input)};
}

std::vector<DType> infer_types(Step step, const InferContext& context) {
  const DType x = context.dtype(x_input);
  if (step == Step::apply) return {x};
  if (step == Step::forward) return {x, statistics_type(x), statistics_type(x)};
  return {x, context.dtype(scale_input), context.dtype(bias_input)};
}

Plan make_plan(Step step, const KernelSpec& spec) {
  const ChannelOptions options = common_options(spec.attributes);
  const Dims& x = spec.inputs[x_input].shape;
  const int axis = channel_axis(options, {x, spec.inputs[x_input].layout});
  const int sample_axes = options.scope == Scope::batch ? 0 : 1;
  if (x[axis] == 0) fail("the input {} has no channels", x);
  const std::int64_t groups = options.scope == Scope::group ? options.groups : x[axis];
  // The other sizes of an empty tensor may be far too large to loop over.
  const std::int64_t rows = x.product() == 0 ? 0 : x.slice(sample_axes, axis).product();
  return {{.step = step,
           .relu = options.relu,
           .samples = x.slice(0, sample_axes).product(),
           .rows = rows,
           .channels = x[axis],
           .inner = x.slice(axis + 1, x.size()).product(),
           .group_size = x[axis] / groups,
           .groups = groups,
           .epsilon = options.epsilon},
          spec};
}

/// Runs in the order in which x lies.
template <class Options>
std::vector<Arranged> follow_x(const LayoutContext& context) {
  const AxisOrder& order = context.present(x_input).order;
  const ChannelOptions common = common_options(context.node().attributes);
  if (common.scope != Scope::batch && order[0] != 0) return {};
  Options options = context.options<Options>();
  options.axis = order.position_of(channel_axis(common, context.shape(x_input)));
  std::vector<Symbol> inputs;
  for (std::size_t i = 0; i < context.node().inputs.size(); ++i) {
    inputs.push_back(i == x_input || i == other_input ? context.input(i, order) : context.input(i));
  }
  std::vector<Arranged> outputs;
  for (const Symbol& output : outputs_of(make_node(*context.node().op, options, inputs))) {
    outputs.push_back({output, outputs.empty() ? order : AxisOrder::plain(output.shape().rank())});
  }
  return outputs;
}

std::vector<Symbol> backward_node(const GradientContext& context, const Symbol& mean,
                                  const Symbol& variance) {
  return outputs_of(call_op("NormBackward", common_options(context.result.node().attributes),
                            context.input(x_input), context.input(scale_input),
                            context.input(bias_input), mean, variance, context.dy()));
}

std::vector<Symbol> gradient_with_own_statistics(const GradientContext& context) {
  if (context.dy(1).defined() || context.dy(2).defined()) {
    fail("its statistics have no gradient; compute them with `mean` instead");
  }
  return backward_node(context, context.output(1), context.output(2));
}

std::vector<Symbol> gradient_with_given_statistics(const GradientContext& context) {
  const Symbol& scale = context.input(scale_input);
  const Symbol& mean = context.input(mean_input);
  const Symbol& variance = context.input(spread_input);
  BatchNormOptions options = context.options<BatchNormOptions>();
  const Shape& x = context.input(x_input).shape();
  if (x.has_rank()) options.axis = channel_axis(common_options(options), x);

  std::vector<Symbol> gradients = backward_node(context, mean, variance);
  const Symbol zeros = zeros_like(scale);
  gradients[x_input] = batch_norm(context.dy(), scale, zeros, zeros, variance, options);
  if (!context.needed[mean_input] && !context.needed[spread_input]) return gradients;

  const auto wide = [](const Symbol& value) { return cast(value, DType::float64); };
  const Symbol padded = wide(variance) + options.epsilon;
  gradients.push_back(cast_like(-wide(gradients[bias_input]) * wide(scale) / sqrt(padded), mean));
  gradients.push_back(
      cast_like(wide(gradients[scale_input]) * wide(scale) / padded * -0.5, variance));
  return gradients;
}

template <class Options>
Op& add_op(Registry& registry, Step step, const char* name, const char* summary,
           std::vector<AttributeField> fields) {
  fields.emplace_back("epsilon", &Options::epsilon);
  fields.emplace_back("axis", &Options::axis);
  Op& op = add_planned_op(registry, name, summary,
                          [step](const KernelSpec& spec) { return make_plan(step, spec); });
  op.options<Options>(std::move(fields));
  op.set<FInferShape>([step](const InferContext& context) { return infer_shapes(step, context); })
      .template set<FInferType>(
          [step](const InferContext& context) { return infer_types(step, context); })
      .template set<FCorrectLayout>(follow_x<Options>);
  if (step == Step::forward) op.inputs(3).set<FGradient>(gradient_with_own_statistics);
  if (step == Step::backward) return op;
  op.set<FWidens>({});
  op.set<FAbsorb>(absorb_residual_or_relu);
  return op;
}

std::vector<Shape> infer_update(const InferContext& context) {
  const double momentum = context.options<BatchNormOptions>().momentum;
  if (!(momentum >= 0 && momentum <= 1)) fail("momentum must be 0 to 1, but is {}", momentum);
  require_floats("the running mean", context.inputs[0], {Dim()});
  for (const ValueType& input : context.inputs.subspan(1, 3)) {
    require_floats("each of the statistics", input, context.shape(0));
  }
  const Shape& x = context.shape(4);
  if (x.is_known() && context.shape(0).is_known() &&
      x.sizes().product() == context.shape(0)[0].size()) {
    fail(
        "a batch norm cannot train on one value for each channel, as in {}: no gradient would "
        "pass; use larger batches, or drop_last",
        x);
  }
  return {Shape{0}};
}

Kernel prepare_update(const KernelSpec& spec) {
  const auto run = [plan = Update(spec)](const KernelCall& call) {
    const Update update = plan.on(call);
    for (std::int64_t channel = 0; channel < update.channels; ++channel) update.apply(channel);
  };
  return {.run = run, .name = "running statistics"};
}

}  // namespace
}  // namespace norms

void register_norm(Registry& registry) {
  using namespace norms;
  const AttributeField momentum("momentum", &BatchNormOptions::momentum);
  add_op<BatchNormOptions>(registry, Step::apply, "BatchNorm",
                           "Normalises each channel with the given mean and variance", {momentum})
      .inputs(5)
      .set<FGradient>(gradient_with_given_statistics)
      .set<FSimplify>(as_multiply_and_add)
      .set<FTrainingForm>(with_batch_statistics);
  add_op<BatchNormOptions>(registry, Step::forward, "BatchNormTraining",
                           "Normalises each channel over the batch", {momentum});
  add_op<InstanceNormOptions>(registry, Step::forward, "InstanceNorm",
                              "Normalises each channel of each sample", {});
  add_op<GroupNormOptions>(registry, Step::forward, "GroupNorm",
                           "Normalises each group of channels of each sample",
                           {{"groups", &GroupNormOptions::groups}});

  const std::vector<AttributeField> common{{"scope", &ChannelOptions::scope},
                                           {"groups", &ChannelOptions::groups},
                                           {"relu", &ChannelOptions::relu}};
  add_op<ChannelOptions>(
      registry, Step::apply, "NormApply",
      "Normalises with known statistics, then adds a residual and applies a ReLU", common)
      .inputs(5, 6)
      .set<FRepeatable>(is_kept_for_backward);
  add_op<ChannelOptions>(registry, Step::backward, "NormBackward",
                         "The gradients of a batch, instance or group norm", common)
      .inputs(6)
      .set<FFuse>(fuse_relu_gradient);

  registry.add("UpdateRunningStatistics", "Moves a running mean and variance toward a batch's")
      .inputs(5)
      .options<BatchNormOptions>({momentum})
      .set<FMutateInputs>({0, 1})
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{4}; })
      .set<FInferShape>(infer_update)
      .set<FCompute<Cpu>>(prepare_update);

  register_layer_norm(registry);
}

}  // namespace tarn
