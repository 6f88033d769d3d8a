// The Conv operator: attributes and inference.

#include "ops/conv/cpu/kernels.h"
#include "ops/conv/operators.h"
#include "ops/families.h"

namespace tarn {
namespace {

using conv_plan::Pass;

std::vector<Shape> infer_shape(const InferContext& context) {
  return {conv_plan::output_type(context.options<ConvOptions>(), context.inputs).shape};
}

}  // namespace

Op& conv_plan::add_op(Registry& registry, const char* name, const char* summary) {
  return registry.add(name, summary)
      .dtypes(floating_dtypes)
      .options<ConvOptions>({{"kernel", &ConvOptions::kernel},
                             {"stride", &ConvOptions::stride},
                             {"dilation", &ConvOptions::dilation},
                             {"pad", &ConvOptions::pad},
                             {"pad_begin", &ConvOptions::pad_begin},
                             {"pad_end", &ConvOptions::pad_end},
                             {"convention", &ConvOptions::convention},
                             {"groups", &ConvOptions::groups},
                             {"layout", &ConvOptions::layout}});
}

void register_conv(Registry& registry) {
  conv_plan::add_op(registry, "Conv",
                    "Convolution over 1 to 3 spatial axes, of (x, weights[, bias])")
      .inputs(2, 3)
      .set<FInferShape>(infer_shape)
      .set<FGradient>(conv_plan::gradient)
      .set<FCompute<Cpu>>(
          [](const KernelSpec& spec) { return cpu::prepare_conv(Pass::forward, spec); });
}

}  // namespace tarn
