#include "ops/conv/cpu/forward/engine.h"

#include <utility>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/conv/cpu/forward/band_readers.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

/// The same problem with more and shorter rows, where it allows, since rows are what is shared out.
Plan with_short_rows(Plan plan) {
  if (is_pointwise(plan)) {
    const std::int64_t cells = std::exchange(plan.batch, 1) * plan.input_cells();
    plan.axes[0] = plan.axes[2] = {};
    plan.axes[1] = {.in = cells, .out = cells};
  } else if (plan.axes[1].out == 1 && plan.axes[1].in == 1 && plan.axes[1].kernel == 1) {
    std::swap(plan.axes[1], plan.axes[2]);
  }
  return plan;
}

std::unique_ptr<Method> convolving_method(const Convolution& convolution) {
  const auto& [plan, algorithm, pieces, activation, pool, weights, depthwise] = convolution;
  if (weights != WeightForm::packed) {
    return streamed_winograd_method(plan, activation, weights == WeightForm::transposed);
  }
  if (algorithm == Algorithm::depthwise) return depthwise_method(plan, activation);
  if (algorithm != Algorithm::direct) return winograd_method(plan, activation, algorithm);
  return direct_method(pool || depthwise ? plan : with_short_rows(plan), activation, pieces);
}

std::unique_ptr<Method> make_method(const Convolution& convolution) {
  std::unique_ptr<Method> method = convolving_method(convolution);
  if (const auto& stage = convolution.depthwise) {
    return banded_method(std::move(method), depthwise_reader(stage->plan, stage->activation));
  }
  if (!convolution.pool) return method;
  const Plan& plan = convolution.plan;
  const TensorType output{{plan.batch, plan.axes[1].out, plan.axes[2].out, convolution.channels()}};
  return banded_method(std::move(method), pool_reader(*convolution.pool, output));
}

std::string name_of(const Convolution& convolution) {
  const char* const reader = convolution.pool        ? " with pooling"
                             : convolution.depthwise ? " with depthwise"
                                                     : "";
  return fmt::format("{}{}, {}", TextCodec<Algorithm>::print(convolution.algorithm), reader,
                     target_name(microkernel().target));
}

double multiplications(const Convolution& convolution) {
  // Writing a result costs about as much as this many more.
  constexpr std::int64_t store_cost = 16;
  const Plan& plan = convolution.plan;
  return static_cast<double>(plan.batch * plan.output_cells() * convolution.channels()) *
         static_cast<double>(plan.patch_size() + store_cost);
}

}  // namespace

ConvEngine::ConvEngine(const Convolution& convolution, int threads)
    : name_(name_of(convolution)),
      channels_(convolution.channels()),
      activation_(convolution.activation),
      method_(make_method(convolution)),
      items_(method_->plan.batch * method_->plan.axes[0].out * method_->plane_items()),
      threads_(threads_for_multiplications(multiplications(convolution), threads)) {
  grid_ = choose_grid(threads_, {items_, method_->item_rows},
                      {ceil_div(channels_, method_->channel_unit), method_->channel_unit});
  for (int index = 0; index < threads_; ++index) {
    const Part share = part(index);
    if (share.channels.size == 0) continue;
    worker_bytes_ = std::max(worker_bytes_, method_->prepare(share.items, share.channels.size));
  }
  // So that from one layer to the next, a thread's scratch memory is in its own cache.
  worker_step_ = round_up(worker_bytes_, std::size_t{1} << 20);
}

ConvEngine::Part ConvEngine::part(std::int64_t index) const {
  return {part_of(items_, grid_.down, index / grid_.across),
          part_of(channels_, grid_.across, index % grid_.across, method_->channel_unit)};
}

void ConvEngine::run(const ConvOperands& operands, std::byte* scratch) const {
  const Epilogue epilogue = activation_.epilogue(operands.bias, operands.residual, channels_);
  parallel_for(threads_, threads_, [&](std::int64_t begin, std::int64_t end, int worker) {
    for (std::int64_t index = begin; index < end; ++index) {
      const Part share = part(index);
      if (share.channels.size == 0) continue;
      const Work work{.x = operands.x,
                      .weights = operands.weights,
                      .items = share.items,
                      .channels = share.channels,
                      .y = operands.y + share.channels.begin,
                      .y_step = operands.y_step,
                      .epilogue = epilogue.from(0, share.channels.begin),
                      .reader = operands.reader,
                      .scratch = scratch + worker * worker_step_};
      method_->compute(work);
    }
  });
}

}  // namespace tarn::cpu
