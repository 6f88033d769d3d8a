#include "ops/conv/cpu/forward/kernels.h"

#include "ops/conv/cpu/float64.h"
#include "ops/conv/cpu/forward/engine.h"
#include "ops/conv/cpu/forward/filters.h"
#include "ops/conv/other_layout.h"
#include "ops/matmul/cpu/widening.h"

namespace tarn::cpu {
namespace {

using conv_plan::Pass;
using conv_plan::Plan;

Kernel prepare_packing(const Plan& plan, bool is_transposed, Request request, int threads) {
  Convolution convolution{plan, choose_algorithm(plan, /*packs_in_each_run=*/true)};
  const bool packs = !streams_weights(plan);
  if (!packs) {
    convolution.algorithm = Algorithm::winograd4;
    convolution.weights = is_transposed ? WeightForm::transposed : WeightForm::plain;
  }
  const FilterPacker packer(
      {plan.groups, plan.out_channels, plan.in_channels, plan.taps(), is_transposed},
      convolution.algorithm, threads);
  const auto engine = std::make_shared<const ConvEngine>(convolution, threads);
  ScratchPlan scratch;
  const ScratchPart packed = scratch.add({packs ? packer.packed_size() : 0});
  const auto run = [=, channels = convolution.channels()](const KernelCall& call) {
    ConvOperands operands{.x = {call.inputs.first(1)},
                          .weights = packs ? packed.in(call.scratch) : call.input<float>(1),
                          .y = call.output<float>(0),
                          .y_step = channels};
    if (call.inputs.size() > 2) operands.bias = call.input<float>(2);
    if (request == Request::add) operands.residual = operands.y;
    if (packs) packer.pack(call.input<float>(1), packed.in(call.scratch));
    engine->run(operands, call.scratch + scratch.bytes());
  };
  return {.run = run,
          .name = engine->name() + (packs ? ", packing" : ", streamed"),
          .scratch_bytes = scratch.bytes() + engine->scratch_bytes(),
          .held_bytes = engine->held_bytes()};
}

Kernel prepare_float32(const KernelSpec& spec) {
  const Plan plan = make_plan(Pass::forward, spec);
  if (!plan.channels_last) return prepare_in_other_layout(Pass::forward, spec, prepare_float32);
  return prepare_packing(plan, /*is_transposed=*/false, spec.requests[0], spec.threads);
}

}  // namespace

Kernel prepare_conv_forward(const KernelSpec& spec) {
  if (spec.outputs[0].dtype == DType::float64) return prepare_float64_conv(Pass::forward, spec);
  return prepare_widened(spec, prepare_float32);
}

Kernel prepare_flipped_conv(const Plan& plan, Request request, int threads) {
  return prepare_packing(plan, /*is_transposed=*/true, request, threads);
}

}  // namespace tarn::cpu
