// The Conv operator: attributes, inference and layout.

#include <algorithm>

#include "ops/conv/cpu/forward/kernels.h"
#include "ops/conv/cpu/forward/rules.h"
#include "ops/conv/gradients.h"
#include "ops/conv/layout_policy.h"
#include "ops/conv/operators.h"
#include "ops/families.h"
#include "ops/shape/bound_pad.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"

namespace tarn {
namespace {

std::vector<Shape> infer_shape(const InferContext& context) {
  return {conv_plan::output_type(context.options<ConvOptions>(), context.inputs).shape};
}

/// Zeros that a Pad puts around the spatial axes become the convolution's own padding.
std::vector<Symbol> take_in_pad(const RewriteContext& context) {
  const std::optional<shapes::BoundPad> pad = shapes::bound_pad(context, context.input(0));
  if (!pad || pad->mode != PadMode::constant || pad->value != 0.0) return {};
  ConvOptions options = context.options<ConvOptions>();
  const conv_plan::Plan plan = conv_plan::make_plan(options, context.input(0).type().concrete(),
                                                    context.input(1).shape().sizes());
  if (pad->input.shape().layout() != context.input(0).shape().layout()) return {};
  const int rank = pad->before.size(), first = plan.channels_last ? 1 : 2;
  options.pad = options.pad_begin = options.pad_end = {};
  options.convention = PoolConvention::valid;
  for (int i = 0; i < rank; ++i) {
    const std::int64_t before = pad->before[i], after = pad->after[i];
    if (i < first || i >= first + rank - 2) {
      if (before != 0 || after != 0) return {};
      continue;
    }
    const pooling::Axis& axis = plan.axes[i - first + 5 - rank];
    if (std::min({before, after, axis.pad_end}) < 0) return {};
    const std::int64_t overhang = axis.origin(axis.out - 1) + axis.extent() - axis.in;
    options.pad_begin.push_back(axis.pad_begin + before);
    options.pad_end.push_back(std::max<std::int64_t>(overhang + after, 0));
  }
  std::vector<Symbol> inputs = context.node().inputs;
  inputs[0] = pad->input;
  return {make_node(*context.node().op, options, std::move(inputs))};
}

std::vector<Arranged> choose_layout(const LayoutContext& context) {
  const int rank = context.shape(0).size();
  if (!conv_plan::is_faster_channels_last(context.device, context.result.dtype(), rank)) return {};
  const AxisOrder order = AxisOrder::channels_last(rank);
  ConvOptions options = context.options<ConvOptions>();
  options.layout = order.layout();
  std::vector inputs{context.input(0, order)};
  while (inputs.size() < context.node().inputs.size())
    inputs.push_back(context.input(inputs.size()));
  const Symbol result = make_node(*context.node().op, options, std::move(inputs));
  return {{cpu::with_prologue(result, context.device), order}};
}

}  // namespace

Op& conv_plan::add_op(Registry& registry, Pass pass, const char* name, const char* summary) {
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
                             {"layout", &ConvOptions::layout}})
      .set<FGradient>([pass](const GradientContext& context) {
        return gradient_of(ordinary, pass, context.options<ConvOptions>().layout, context);
      });
}

void register_conv(Registry& registry) {
  conv_plan::add_op(registry, conv_plan::Pass::forward, "Conv",
                    "Convolution over 1 to 3 spatial axes, of (x, weights[, bias])")
      .inputs(2, 3)
      .set<FInferShape>(infer_shape)
      .set<FSimplify>(take_in_pad)
      .set<FWidens>({.leads = true})
      .set<FCorrectLayout>(choose_layout)
      .set<FAbsorb>(cpu::absorb_into_conv)
      .set<FLower>(cpu::pack_conv_weights)
      .set<FCompute<Cpu>>(cpu::prepare_conv_forward);
}

}  // namespace tarn
