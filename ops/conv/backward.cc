// Conv's two backward operators: inference, layouts, gradients and rules.

#include "graph/node_copy.h"
#include "ops/backward_inference.h"
#include "ops/conv/cpu/backward/kernels.h"
#include "ops/conv/gradients.h"
#include "ops/conv/layout_policy.h"
#include "ops/conv/operators.h"
#include "ops/families.h"
#include "ops/repeatable.h"
#include "ops/require_like.h"
#include "tarn/graph/layout_choice.h"

namespace tarn {
namespace conv_plan {
namespace {

ValueType checked_forward_output(const InferContext& context) {
  const auto& options = context.options<ConvOptions>();
  ValueType y = output_type(options, context.inputs.subspan(1));
  if (y.shape.has_rank()) y.shape = y.shape.with_layout(layout_of(options, y.shape));
  require_like("the output's gradient", context.inputs[0], y);
  return y;
}

std::vector<Arranged> choose_layout(Pass pass, const LayoutContext& context) {
  auto options = context.options<ConvOptions>();
  const int rank = context.shape(0).size();
  if (!options.layout.empty() ||
      !is_faster_channels_last(context.device, context.result.dtype(), rank)) {
    return {};
  }
  const AxisOrder order = AxisOrder::channels_last(rank);
  options.layout = order.layout();
  const Symbol result =
      make_node(*context.node().op, options,
                {context.input(0, order), context.input(1, order), context.input(2)});
  return {{result, pass == Pass::input_gradient ? order : AxisOrder::plain(rank)}};
}

/// An input that only the forward convolution shares is then freed right after that.
std::vector<Symbol> with_input_repeated(const RewriteContext& context) {
  const Symbol& x = context.input(1);
  const Node& source = x.node();
  const auto* const rule = source.op != nullptr ? source.op->find<FRepeatable>() : nullptr;
  if (rule == nullptr || context.readers(x) != 2 || !(*rule)(context, x)) return {};
  const Symbol again = copy_node(x, source.inputs, source.outputs).sibling(x.index());
  return {with_inputs(context.result, {context.input(0), again, context.input(2)})};
}

Op& add_backward(Registry& registry, Pass pass, const char* name, const char* summary) {
  Op& op = add_op(registry, pass, name, summary).inputs(3);
  infer_as_gradient_of(op, pass == Pass::input_gradient ? 1 : 2, checked_forward_output);
  return op
      .set<FCorrectLayout>(
          [=](const LayoutContext& context) { return choose_layout(pass, context); })
      .set<FCompute<Cpu>>(
          [=](const KernelSpec& spec) { return cpu::prepare_conv_backward(pass, spec); });
}

}  // namespace
}  // namespace conv_plan

void register_conv_backward(Registry& registry) {
  using namespace conv_plan;
  add_backward(registry, Pass::input_gradient, ordinary.input_gradient,
               "The gradient of Conv's input, from (dy, x, weights)")
      .set<FAbsorb>(cpu::absorb_into_input_gradient)
      .set<FLower>(cpu::pack_input_gradient_weights);
  add_backward(registry, Pass::weight_gradient, ordinary.weight_gradient,
               "The gradient of Conv's weights, from (dy, x, weights)")
      .set<FLower>(with_input_repeated);
}

}  // namespace tarn
