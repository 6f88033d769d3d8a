// The gradient of Conv, and the two backward operators that it is made of.

#include "ops/backward_inference.h"
#include "ops/conv/cpu/kernels.h"
#include "ops/conv/operators.h"
#include "ops/families.h"
#include "tarn/ops/reduce.h"

namespace tarn {
namespace conv_plan {
namespace {

ValueType checked_forward_output(const InferContext& context) {
  require_channels_first("the output's gradient", context.shape(0));
  return output_type(context.options<ConvOptions>(), context.inputs.subspan(1));
}

void add_backward(Registry& registry, const char* name, const char* summary, Pass pass) {
  Op& op = add_op(registry, name, summary).inputs(3);
  op.set<FCompute<Cpu>>([pass](const KernelSpec& spec) { return cpu::prepare_conv(pass, spec); });
  infer_as_gradient_of(op, pass == Pass::input_gradient ? 1 : 2, checked_forward_output);
}

}  // namespace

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

}  // namespace conv_plan

void register_conv_backward(Registry& registry) {
  using namespace conv_plan;
  add_backward(registry, "ConvBackwardInput", "The gradient of Conv's input, from (dy, x, weights)",
               Pass::input_gradient);
  add_backward(registry, "ConvBackwardWeights",
               "The gradient of Conv's weights, from (dy, x, weights)", Pass::weight_gradient);
}

}  // namespace tarn
