// The Conv operator and its two backward operators: attributes, inference and gradient.

#include "ops/backward_inference.h"
#include "ops/conv/cpu/kernels.h"
#include "ops/families.h"
#include "tarn/graph/gradient.h"
#include "tarn/ops/reduce.h"

namespace tarn {
namespace {

using conv_plan::Pass;

std::vector<Shape> infer_shape(const InferContext& context) {
  return {conv_plan::output_type(context.options<ConvOptions>(), context.inputs).shape};
}

std::vector<Symbol> gradient(const GradientContext& context) {
  const auto backward = [&](const char* op) {
    return call_op(op, context.options<ConvOptions>(), context.dy(), context.input(0),
                   context.input(1));
  };
  std::vector gradients{backward("ConvBackwardInput"), backward("ConvBackwardWeights")};
  if (context.needed.size() > 2 && context.needed[2]) {
    gradients.push_back(sum(context.dy(), {.axes = {1}, .exclude = true}));
  }
  return gradients;
}

Op& add_op(Registry& registry, const char* name, const char* summary, Pass pass) {
  return registry.add(name, summary)
      .inputs(pass == Pass::forward ? 2 : 3, 3)
      .dtypes(floating_dtypes)
      .options<ConvOptions>({{"kernel", &ConvOptions::kernel},
                             {"stride", &ConvOptions::stride},
                             {"dilation", &ConvOptions::dilation},
                             {"pad", &ConvOptions::pad},
                             {"pad_begin", &ConvOptions::pad_begin},
                             {"pad_end", &ConvOptions::pad_end},
                             {"convention", &ConvOptions::convention},
                             {"groups", &ConvOptions::groups}})
      .set<FCompute<Cpu>>([pass](const KernelSpec& spec) { return cpu::prepare_conv(pass, spec); });
}

ValueType checked_forward_output(const InferContext& context) {
  conv_plan::require_channels_first("the output's gradient", context.shape(0));
  return conv_plan::output_type(context.options<ConvOptions>(), context.inputs.subspan(1));
}

}  // namespace

void register_conv(Registry& registry) {
  add_op(registry, "Conv", "Convolution over 1 to 3 spatial axes, of (x, weights[, bias])",
         Pass::forward)
      .set<FInferShape>(infer_shape)
      .set<FGradient>(gradient);
  infer_as_gradient_of(
      add_op(registry, "ConvBackwardInput", "The gradient of Conv's input, from (dy, x, weights)",
             Pass::input_gradient),
      1, checked_forward_output);
  infer_as_gradient_of(
      add_op(registry, "ConvBackwardWeights",
             "The gradient of Conv's weights, from (dy, x, weights)", Pass::weight_gradient),
      2, checked_forward_output);
}

}  // namespace tarn
