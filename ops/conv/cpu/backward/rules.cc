// The CPU's own forms of ConvBackwardInput, and the rules that make them.

#include <cstring>

#include "ops/conv/cpu/backward/input_gradient.h"
#include "ops/conv/cpu/backward/kernels.h"
#include "ops/elementwise/inspect.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

struct PackingOptions {
  std::int64_t groups = 1;
  /// Keeps the weights that were folded for different instruction sets apart.
  std::int64_t panel_width = 1;

  bool operator==(const PackingOptions&) const = default;
};

struct LoweredOptions {
  Plan plan;
  bool is_packed = false;
};

constexpr int addend_input = 3;

const Op& packing_op() {
  static Op op("PackTransposedWeights",
               "Weights as the gradient of a convolution's input reads them");
  static const Op& filled =
      op.options<PackingOptions>(
            {{"groups", &PackingOptions::groups}, {"panel_width", &PackingOptions::panel_width}})
          .set<FPacksWeights>(true)
          .set<FInferShape>([](const InferContext& context) {
            return std::vector{Shape{packed_input_gradient_size(context.shape(0).sizes())}};
          })
          .set<FCompute<Cpu>>([](const KernelSpec& spec) {
            return prepare_input_gradient_packing(
                spec.inputs[0].shape, spec.options<PackingOptions>().groups, spec.threads);
          });
  return filled;
}

Kernel prepare_lowered(const KernelSpec& spec) {
  const auto& [plan, is_packed] = spec.options<LoweredOptions>();
  const auto prepare = is_packed ? prepare_packed_input_gradient : prepare_input_gradient;
  if (spec.inputs.size() <= addend_input) return prepare(plan, Request::write, spec.threads);
  Kernel kernel = prepare(plan, Request::add, spec.threads);
  kernel.name += " + add";
  kernel.run = [add = std::move(kernel.run),
                bytes = spec.outputs[0].bytes()](const KernelCall& call) {
    const void* const addend = call.inputs[addend_input];
    if (addend != call.outputs[0]) std::memcpy(call.outputs[0], addend, bytes);
    add(call);
  };
  return kernel;
}

const Op& lowered_op() {
  static Op op("FusedConvBackwardInput", "ConvBackwardInput of (dy, x, weights[, addend])");
  static const Op& filled =
      op.inputs(3, 4)
          .options<LoweredOptions>({})
          .set<FInferShape>(
              [](const InferContext& context) { return std::vector{context.shape(1)}; })
          .set<FShapeOnlyInputs>([](const Attributes&) { return std::vector{1}; })
          .set<FInplaceOption>({{.input = addend_input}})
          .set<FCompute<Cpu>>(prepare_lowered);
  return filled;
}

/// Nothing if the node does not run on the float32 kernels as it is.
std::optional<Plan> plan_of(const RewriteContext& context, const Node& node) {
  const auto type = [&](std::size_t input) { return node.inputs[input].type().concrete(); };
  const Plan plan = conv_plan::make_plan(std::any_cast<const ConvOptions&>(node.attributes),
                                         type(1), type(2).shape);
  const bool fits = context.device.is_cpu() && plan.dtype == DType::float32 && plan.channels_last &&
                    type(0).size() > 0 && type(1).size() > 0;
  return fits ? std::optional(plan) : std::nullopt;
}

bool can_pack(const RewriteContext& context, const Plan& plan, const Node& node) {
  return context.is_fixed(node.inputs[2]) && takes_direct_input_gradient(plan);
}

Symbol lowered(const RewriteContext& context, const Plan& plan, const Node& node,
               const Symbol& addend = {}) {
  std::vector<Symbol> inputs = node.inputs;
  const bool packs = can_pack(context, plan, node);
  if (packs) {
    inputs[2] = make_node(packing_op(), PackingOptions{plan.groups, microkernel().panel_width},
                          {inputs[2]});
  }
  if (addend.defined()) inputs.push_back(addend);
  return make_node(lowered_op(), LoweredOptions{plan, packs}, std::move(inputs));
}

}  // namespace

std::vector<Symbol> absorb_into_input_gradient(const RewriteContext& reader, std::size_t input) {
  if (!elementwise::computes(reader.result, BinaryOp::add)) return {};
  const Symbol& gradient = reader.input(input);
  const Symbol& addend = reader.input(1 - input);
  const std::optional<Plan> plan = plan_of(reader, gradient.node());
  if (!plan || addend.shape().dims() != gradient.shape().dims()) return {};
  return {lowered(reader, *plan, gradient.node(), addend)};
}

std::vector<Symbol> pack_input_gradient_weights(const RewriteContext& context) {
  const std::optional<Plan> plan = plan_of(context, context.node());
  if (!plan || !can_pack(context, *plan, context.node())) return {};
  return {lowered(context, *plan, context.node())};
}

}  // namespace tarn::cpu
