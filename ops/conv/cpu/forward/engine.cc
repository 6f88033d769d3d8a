#include "ops/conv/cpu/forward/engine.h"

#include <cstring>
#include <numeric>

#include "core/parallel.h"
#include "core/simd/target_name.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

/// The same problem with more and shorter rows, where it allows, since rows are what is shared out.
Plan with_short_rows(Plan plan) {
  if (is_pointwise_conv(plan)) {
    const std::int64_t cells = std::exchange(plan.batch, 1) * plan.input_cells();
    plan.axes[0] = plan.axes[2] = {};
    plan.axes[1] = {.in = cells, .out = cells};
  } else if (plan.axes[1].out == 1 && plan.axes[1].in == 1 && plan.axes[1].kernel == 1) {
    std::swap(plan.axes[1], plan.axes[2]);
  }
  return plan;
}

std::unique_ptr<Method> make_method(const Convolution& convolution) {
  const auto& [plan, algorithm, pieces, activation, pool, weights] = convolution;
  if (weights != WeightForm::packed)
    return streamed_winograd_method(plan, activation, weights == WeightForm::transposed);
  if (algorithm == Algorithm::depthwise) return depthwise_method(plan, activation);
  if (algorithm != Algorithm::direct) return winograd_method(plan, activation, algorithm);
  return direct_method(pool ? plan : with_short_rows(plan), activation, pieces);
}

}  // namespace

ConvEngine::ConvEngine(const Convolution& convolution, int threads)
    : algorithm_(convolution.algorithm),
      channels_(convolution.channels()),
      activation_(convolution.activation),
      method_(make_method(convolution)) {
  const Plan& plan = method_->plan;
  // Writing a result costs about as much as this many more taps.
  constexpr std::int64_t store_cost = 16;
  threads_ = threads_for_multiplications(
      static_cast<double>(plan.batch * plan.output_cells() * channels_) *
          static_cast<double>(plan.patch_size() + store_cost),
      threads);
  std::int64_t item_rows = method_->item_rows;
  items_ = plan.batch * plan.axes[0].out * method_->plane_items();
  if (convolution.pool) {
    pool_.emplace(*convolution.pool,
                  TensorType{{plan.batch, plan.axes[1].out, plan.axes[2].out, channels_}});
    const std::int64_t rows = std::lcm(pool_->height().stride, method_->strip_rows);
    pooled_unit_ = rows / pool_->height().stride;
    item_rows *= rows / method_->strip_rows * method_->strip_items;
    items_ = plan.batch * ceil_div(pool_->height().out, pooled_unit_);
  }
  grid_ = choose_grid(threads_, {items_, item_rows},
                      {ceil_div(channels_, method_->channel_unit), method_->channel_unit});
  worker_bytes_ = method_->scratch.bytes();
  if (pool_) prepare_pooling();
}

std::string ConvEngine::name() const {
  return fmt::format("{}{}, {}", TextCodec<Algorithm>::print(algorithm_),
                     pool_ ? " with pooling" : "", target_name(kernel_.target));
}

ConvEngine::Part ConvEngine::part(std::int64_t index) const {
  return {part_of(items_, grid_.down, index / grid_.across),
          part_of(channels_, grid_.across, index % grid_.across, method_->channel_unit)};
}

/// Calls `visit(image, pooled rows)`.
template <class Visit>
void ConvEngine::for_each_band(const Part& part, const Visit& visit) const {
  const std::int64_t height = pool_->height().out, image_items = ceil_div(height, pooled_unit_);
  for (std::int64_t item = part.items.begin; item < part.items.end();) {
    const std::int64_t first = item % image_items;
    const std::int64_t count = std::min(image_items - first, part.items.end() - item);
    const Span rows{first * pooled_unit_,
                    std::min(count * pooled_unit_, height - first * pooled_unit_)};
    for_each_span(rows, part_size(rows.size, band_rows_, pooled_unit_),
                  [&](Span band) { visit(item / image_items, band); });
    item += count;
  }
}

void ConvEngine::prepare_pooling() {
  constexpr std::int64_t cached_floats = 48 << 10;
  const pooling::Axis& height = pool_->height();
  const std::int64_t channels =
      ceil_div(ceil_div(channels_, method_->channel_unit), grid_.across) * method_->channel_unit;
  const std::int64_t rows =
      std::max(ceil_div(method_->enough_items, method_->strip_items) * method_->strip_rows,
               cached_floats / (pool_->width().in * channels));
  band_rows_ =
      round_up(std::clamp<std::int64_t>(rows / height.stride, 1, height.out), pooled_unit_);
  for (int index = 0; index < threads_; ++index) {
    const Part share = part(index);
    if (share.channels.size == 0) continue;
    for_each_band(share,
                  [&](std::int64_t, Span band) { pool_->prepare(band, share.channels.size); });
  }
  ScratchPlan scratch = method_->scratch;
  const std::int64_t held_rows =
      (band_rows_ - 1) * height.stride + height.kernel + 2 * (method_->strip_rows - 1);
  convolved_ = scratch.add({held_rows, pool_->width().in, channels});
  pooled_ = scratch.add({band_rows_, pool_->width().out, channels});
  pool_scratch_offset_ = scratch.bytes();
  worker_bytes_ = pool_scratch_offset_ + round_up(pool_->scratch_bytes(), Backend::alignment);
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
                      .scratch = scratch + worker * worker_bytes_};
      pool_ ? run_pooled(share, work) : method_->compute(work);
    }
  });
}

/// Convolves whole strips into a buffer, and keeps the rows that the next band reads too.
void ConvEngine::run_pooled(const Part& part, Work work) const {
  const pooling::Axis &height = pool_->height(), &width = pool_->width();
  const std::int64_t channels = part.channels.size, row_size = width.in * channels;
  const std::int64_t strip_rows = method_->strip_rows, strip_items = method_->strip_items;
  float* const y = std::exchange(work.y, convolved_.in(work.scratch));
  const std::int64_t y_step = std::exchange(work.y_step, channels);
  // The buffer holds these rows, counted through the whole batch.
  Span held;
  for_each_band(part, [&](std::int64_t image, Span band) {
    const Span rows = pool_->rows_under(band);
    const std::int64_t top = image * height.in;
    const std::int64_t kept = held.end() - (top + rows.begin);
    const std::int64_t first_strip =
        kept > 0 ? ceil_div(held.end() - top, strip_rows) : rows.begin / strip_rows;
    const std::int64_t end_strip = std::max(first_strip, ceil_div(rows.end(), strip_rows));
    if (kept > 0)
      std::memmove(work.y, work.y + (held.size - kept) * row_size, kept * row_size * sizeof(float));
    held.begin = top + (kept > 0 ? rows.begin : first_strip * strip_rows);
    held.size = top + std::min(end_strip * strip_rows, height.in) - held.begin;
    work.items = {image * method_->plane_items() + first_strip * strip_items,
                  (end_strip - first_strip) * strip_items};
    work.first_cell = held.begin * width.in;
    method_->compute(work);

    float* const target = y + (image * height.out + band.begin) * width.out * y_step;
    float* const pooled = y_step == channels ? target : pooled_.in(work.scratch);
    pool_->run(band, channels, work.y + (top + rows.begin - held.begin) * row_size, pooled,
               work.scratch + pool_scratch_offset_);
    if (pooled != target) kernel_.copy({pooled, band.size * width.out, channels}, target, y_step);
  });
}

}  // namespace tarn::cpu
