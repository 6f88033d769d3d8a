#include "ops/conv/cpu/forward/fused.h"

#include <algorithm>

#include "ops/add_request.h"
#include "ops/conv/cpu/forward/filters.h"
#include "ops/conv/cpu/forward/rules.h"

namespace tarn::cpu {
namespace {

struct PackOptions {
  Algorithm algorithm = Algorithm::direct;
  std::int64_t groups = 1;
  /// It keeps apart what was packed for different instruction sets.
  std::int64_t panel_width = 1;

  bool operator==(const PackOptions&) const = default;
};

FilterPacker packer_of(const PackOptions& options, const Dims& weights, int threads) {
  return {{options.groups, weights[0] / options.groups, weights[1],
           weights.slice(2, weights.size()).product()},
          options.algorithm,
          threads};
}

std::vector<Shape> packed_shape(const InferContext& context) {
  return {
      Dims{packer_of(context.options<PackOptions>(), context.shape(0).sizes(), 1).packed_size()}};
}

Kernel prepare_pack(const KernelSpec& spec) {
  return {
      [packer = packer_of(spec.options<PackOptions>(), spec.inputs[0].shape, spec.threads)](
          const KernelCall& call) { packer.pack(call.input<float>(0), call.output<float>(0)); }};
}

const Op& pack_op() {
  static Op op("PackFilters", "A convolution's weights as one algorithm reads them");
  static const Op& complete = op.options<PackOptions>({{"algorithm", &PackOptions::algorithm},
                                                       {"groups", &PackOptions::groups},
                                                       {"panel_width", &PackOptions::panel_width}})
                                  .set<FInferShape>(packed_shape)
                                  .set<FPacksWeights>(true)
                                  .set<FCompute<Cpu>>(prepare_pack);
  return complete;
}

/// The weights follow the pieces, so that packing them in a run comes just before their use.
enum Input : std::size_t {
  partial_input,
  residual_input,
  bias_input,
  scale_input,
  shift_input,
  depthwise_weights_input,
  depthwise_bias_input,
  first_piece
};

struct FusedOptions {
  Convolution convolution{};
  Shape result{};
  std::int64_t first_channel = 0;
  bool has_fixed_weights = true;
};

Kernel prepare_fused(const KernelSpec& spec) {
  const auto& options = spec.options<FusedOptions>();
  const auto engine = std::make_shared<const ConvEngine>(options.convolution, spec.threads);
  const std::int64_t step = spec.outputs[0].shape.back();
  const auto run = [engine, step, &kernel = microkernel(), first = options.first_channel,
                    cells = spec.outputs[0].size() / step, bias = OptionalInput(spec, bias_input),
                    residual = OptionalInput(spec, residual_input),
                    scale = OptionalInput(spec, scale_input),
                    shift = OptionalInput(spec, shift_input),
                    depthwise_bias =
                        OptionalInput(spec, depthwise_bias_input)](const KernelCall& call) {
    float* const y = call.output<float>(0);
    const float* const partial = call.input<float>(partial_input);
    if (first > 0 && partial != y) kernel.copy({partial, cells, first, step}, y, step);
    engine->run({.x = {call.inputs.subspan(first_piece), scale.of(call), shift.of(call)},
                 .weights = call.input<float>(call.inputs.size() - 1),
                 .bias = bias.of(call),
                 .residual = residual.of(call),
                 .reader = {call.input<float>(depthwise_weights_input), depthwise_bias.of(call)},
                 .y = y + first,
                 .y_step = step},
                call.scratch);
  };
  return {.run = run,
          .name = engine->name(),
          .scratch_bytes = engine->scratch_bytes(),
          .held_bytes = engine->held_bytes()};
}

const Op& fused_op() {
  static Op op("FusedConv",
               "pool(activation(conv(x) + bias + residual)), as some channels of a result");
  static const Op& complete = op.inputs(first_piece + 2, Op::any_number)
                                  .options<FusedOptions>({})
                                  .set<FInferShape>([](const InferContext& context) {
                                    return std::vector{context.options<FusedOptions>().result};
                                  })
                                  .set<FInplaceOption>({{partial_input, 0}, {residual_input, 0}})
                                  .set<FAbsorb>(absorb_into_conv)
                                  .set<FLower>(pack_conv_weights)
                                  .set<FCompute<Cpu>>(adding_through_scratch(prepare_fused));
  return complete;
}

FusedConv from_fused(const Node& node) {
  const auto& options = std::any_cast<const FusedOptions&>(node.attributes);
  const std::vector<Symbol>& inputs = node.inputs;
  const bool is_packed = options.convolution.weights == WeightForm::packed;
  return {.plan = options.convolution.plan,
          .pieces = {inputs.begin() + first_piece, inputs.end() - 1},
          .scale = inputs[scale_input],
          .shift = inputs[shift_input],
          .weights = is_packed ? inputs.back().node().inputs[0] : inputs.back(),
          .has_fixed_weights = options.has_fixed_weights,
          .finish = {inputs[bias_input], inputs[residual_input], options.convolution.activation},
          .pool = options.convolution.pool,
          .result = node.outputs[0].shape,
          .first_channel = options.first_channel,
          .partial = inputs[partial_input],
          .depthwise = options.convolution.depthwise,
          .depthwise_weights = inputs[depthwise_weights_input],
          .depthwise_bias = inputs[depthwise_bias_input]};
}

}  // namespace

std::optional<FusedConv> FusedConv::behind(const Symbol& value, Device device) {
  const Node& node = value.node();
  if (node.op == &fused_op()) return from_fused(node);
  if (node.op != &default_registry().at("Conv") || !is_cpu_float32(value, device)) return {};
  const Symbol &x = node.inputs[0], &weights = node.inputs[1];
  FusedConv conv{.plan = conv_plan::make_plan(std::any_cast<const ConvOptions&>(node.attributes),
                                              x.type().concrete(), weights.shape().sizes()),
                 .pieces = {x},
                 .weights = weights,
                 .result = value.shape()};
  if (!conv.plan.channels_last || !is_present(x)) return {};
  if (node.inputs.size() > 2) conv.finish.bias = node.inputs[2];
  return conv;
}

Symbol FusedConv::build() const {
  FusedOptions options{
      {.plan = plan,
       .algorithm = streams() ? Algorithm::winograd4 : choose_algorithm(plan, !has_fixed_weights),
       .activation = finish.activation,
       .pool = pool,
       .weights = streams() ? WeightForm::plain : WeightForm::packed,
       .depthwise = depthwise},
      result,
      first_channel,
      has_fixed_weights};
  std::vector inputs{partial, finish.residual,   finish.bias,   scale,
                     shift,   depthwise_weights, depthwise_bias};
  for (const Symbol& piece : pieces) {
    inputs.push_back(piece);
    if (is_present(scale)) options.convolution.pieces.push_back(piece.shape().sizes().back());
  }
  inputs.push_back(packed_weights());
  return make_node(fused_op(), options, std::move(inputs));
}

Symbol FusedConv::packed_weights() const {
  if (streams()) return weights;
  const PackOptions options{choose_algorithm(plan, !has_fixed_weights), plan.groups,
                            microkernel().panel_width};
  return make_node(pack_op(), options, {weights});
}

}  // namespace tarn::cpu
