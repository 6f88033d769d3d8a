// Dropout, which is a view, and RandomDropout, which is its form in training.

#include "tarn/ops/dropout.h"

#include <cmath>

#include "core/fail.h"
#include "ops/dropout/plan.h"
#include "ops/families.h"
#include "ops/require_like.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/training.h"

namespace tarn {
namespace dropouts {
namespace {

double checked(double ratio) {
  if (!(ratio >= 0 && ratio <= 1)) fail("the ratio must be 0 to 1, but is {}", ratio);
  return ratio;
}

/// Checks the option, and the input at `index` that takes its place if the node has one.
void check_ratio(const InferContext& context, double option, int index) {
  checked(option);
  if (index >= context.input_count()) return;
  const Shape& shape = context.shape(index);
  if (!is_floating(context.dtype(index)) || (shape.is_known() && shape.sizes().product() != 1)) {
    fail("the ratio must be one floating-point number, but is {}", context.inputs.back());
  }
  if (context.value(index).defined()) checked(context.value(index).to_doubles()[0]);
}

std::vector<Shape> infer_random(const InferContext& context) {
  const auto& options = context.options<RandomDropoutOptions>();
  check_ratio(context, options.ratio, 2);
  require_like("the key", context.inputs[1], {{2}, DType::int64});
  const Shape& x = context.shape(0);
  if (options.channels_last && x.has_rank() && x.rank() < 2) fail("{} has no channels", x);
  return {x};
}

std::vector<Symbol> with_training_key(const TrainingContext& context) {
  const double ratio = context.options<DropoutOptions>().ratio;
  std::vector<Symbol> inputs = context.result.node().inputs;
  if (inputs.size() == 1 && ratio == 0) return {};
  if (!context.training.random_key.defined()) fail("needs a random key in training");
  inputs.insert(inputs.begin() + 1, context.training.random_key);
  return {make_node(default_registry().at("RandomDropout"),
                    RandomDropoutOptions{.ratio = ratio, .stream = context.node_number},
                    std::move(inputs))};
}

/// The same elements are dropped from dy, so no mask is kept.
std::vector<Symbol> random_gradient(const GradientContext& context) {
  const Node& node = context.result.node();
  std::vector<Symbol> inputs = node.inputs;
  inputs[0] = context.dy();
  return {make_node(*node.op, node.attributes, std::move(inputs))};
}

std::vector<Arranged> random_in_layout(const LayoutContext& context) {
  const auto& [x, order] = context.present(0);
  RandomDropoutOptions options = context.options<RandomDropoutOptions>();
  if (order.is_plain() || order != AxisOrder::channels_last(order.rank())) return {};
  if (std::exchange(options.channels_last, true)) return {};
  std::vector<Symbol> inputs{x};
  for (std::size_t i = 1; i < context.node().inputs.size(); ++i) inputs.push_back(context.input(i));
  return {{make_node(*context.node().op, options, std::move(inputs)), order}};
}

}  // namespace

Plan::Plan(const KernelSpec& spec)
    : size(spec.inputs[0].size()),
      columns(size),
      dtype(spec.inputs[0].dtype),
      adds(spec.requests[0] == Request::add) {
  const auto& options = spec.options<RandomDropoutOptions>();
  const Dims& shape = spec.inputs[0].shape;
  if (options.channels_last) {
    rows = shape.slice(1, shape.size() - 1).product();
    columns = shape.back();
  }
  const double ratio = spec.values.size() > 2 ? spec.values[2].to_doubles()[0] : options.ratio;
  stream = options.stream;
  threshold = static_cast<std::uint32_t>(std::lround(std::ldexp(ratio, random_bits)));
  gain = ratio < 1 ? 1 / (1 - ratio) : 0;
}

}  // namespace dropouts

void register_dropout(Registry& registry) {
  using namespace dropouts;
  registry.add("Dropout", "The input itself, which in training loses elements at random")
      .inputs(1, 2)
      .dtypes(floating_dtypes)
      .options<DropoutOptions>({{"ratio", &DropoutOptions::ratio}})
      .set<FIsView>(true)
      .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; })
      .set<FInferShape>([](const InferContext& context) {
        check_ratio(context, context.options<DropoutOptions>().ratio, 1);
        return std::vector{context.shape(0)};
      })
      .set<FGradient>([](const GradientContext& context) { return std::vector{context.dy()}; })
      .set<FTrainingForm>(with_training_key);

  registry.add("RandomDropout", "Zeroes elements that a key picks, and scales up the others")
      .inputs(2, 3)
      .dtypes(floating_dtypes)
      .options<RandomDropoutOptions>({{"ratio", &RandomDropoutOptions::ratio},
                                      {"stream", &RandomDropoutOptions::stream},
                                      {"channels_last", &RandomDropoutOptions::channels_last}})
      .set<FValueInputs>({2})
      .set<FInferShape>(infer_random)
      .set<FInplaceOption>({{0, 0}})
      .set<FCorrectLayout>(random_in_layout)
      .set<FGradient>(random_gradient)
      .set<FCompute<Cpu>>(
          [](const KernelSpec& spec) { return cpu::prepare(Plan(spec), spec.threads); });
}

}  // namespace tarn
