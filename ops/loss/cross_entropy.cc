// The CrossEntropy operator. It gives the gradient beside the loss, as both come from one softmax.

#include "ops/loss/cross_entropy.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/families.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/broadcast.h"

namespace tarn {
namespace losses {

Plan::Plan(const KernelSpec& spec) : rows(spec.inputs[1].size()) {
  const auto& options = spec.options<CrossEntropyOptions>();
  const Dims& shape = spec.inputs[0].shape;
  const int axis = resolve_axis(options.axis, shape);
  classes = shape[axis];
  inner = shape.slice(axis + 1, shape.size()).product();
  smoothing = options.label_smoothing;
  ignored = options.ignore.value_or(0);
  ignores = options.ignore.has_value();
  std::ranges::copy(spec.requests, requests);
}

std::function<std::string(std::int64_t)> explain_bad_label(const Plan& plan) {
  return [classes = plan.classes](std::int64_t label) {
    return fmt::format("label {} is out of range: there are {} classes", label, classes);
  };
}

namespace {

void check_against_logits(const InferContext& context) {
  const Shape& logits = context.shape(0);
  const int axis = resolve_axis(context.options<CrossEntropyOptions>().axis, logits);
  if (logits[axis].size() == 0) fail("the logits {} have no classes", logits);
  std::vector<Dim> others = logits.dims();
  others.erase(others.begin() + axis);
  if (!context.shape(1).may_equal(Shape(others))) {
    fail("the logits are {}, so the labels must be {}, but are {}", logits, Shape(others),
         context.shape(1));
  }
  if (context.input_count() > 2) {
    require_like("the class weights", context.inputs[2], {{logits[axis]}, context.dtype(0)});
  }
}

std::vector<Shape> infer_shape(const InferContext& context) {
  const double smoothing = context.options<CrossEntropyOptions>().label_smoothing;
  if (std::isnan(smoothing) || smoothing < 0 || smoothing > 1) {
    fail("label_smoothing must be from 0 to 1, but is {}", smoothing);
  }
  if (context.dtype(1) != DType::int64) {
    fail("the labels must be int64 numbers of classes, but are {}", context.inputs[1]);
  }
  if (context.shape(0).has_rank()) check_against_logits(context);
  return {Shape(), context.shape(0), Shape(), Shape(), Shape()};
}

std::vector<DType> infer_type(const InferContext& context) {
  return {context.dtype(0), context.dtype(0), DType::float64, DType::float64, DType::float64};
}

/// Follows logits whose classes have moved, as long as the labels keep their order.
std::vector<Arranged> in_layout(const LayoutContext& context) {
  const auto& [logits, order] = context.present(0);
  auto options = context.options<CrossEntropyOptions>();
  options.axis = order.position_of(options.axis);
  std::vector<std::int64_t> others(order.axes().begin(), order.axes().end());
  others.erase(others.begin() + options.axis);
  if (order.is_plain() || !std::ranges::is_sorted(others)) return {};

  std::vector<Symbol> inputs{logits};
  for (std::size_t i = 1; i < context.node().inputs.size(); ++i) inputs.push_back(context.input(i));
  std::vector<Arranged> outputs;
  for (const Symbol& output : outputs_of(make_node(*context.node().op, options, inputs))) {
    outputs.push_back(
        {output, output.index() == CrossEntropyOutput::gradient ? order : AxisOrder()});
  }
  return outputs;
}

std::vector<Symbol> gradient(const GradientContext& context) {
  if (context.dy(CrossEntropyOutput::gradient).defined()) fail("it has no second derivative");
  if (context.needed.size() > 2 && context.needed[2]) fail("the class weights have none");
  if (!context.dy().defined()) return {};
  return {context.output(CrossEntropyOutput::gradient) * context.dy()};
}

}  // namespace
}  // namespace losses

void register_cross_entropy(Registry& registry) {
  using namespace losses;
  registry.add("CrossEntropy", "The mean of -log(softmax(logits)[label]), with its gradient")
      .inputs(2, 3)
      .dtypes(floating_dtypes)
      .options<CrossEntropyOptions>({{"label_smoothing", &CrossEntropyOptions::label_smoothing},
                                     {"ignore", &CrossEntropyOptions::ignore},
                                     {"axis", &CrossEntropyOptions::axis}})
      .set<FInferShape>(infer_shape)
      .set<FInferType>(infer_type)
      .set<FCorrectLayout>(in_layout)
      .set<FGradient>(gradient)
      .set<FCompute<Cpu>>(cpu::prepare_cross_entropy);
}

}  // namespace tarn
