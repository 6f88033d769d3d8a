// Cells that the same taps reach are the rows of one product, whose depth runs over those taps and
// the filters. Padding and strides cost no multiplications, and dy is read where it lies.

#include "ops/conv/cpu/backward/input_gradient.h"

#include <array>
#include <memory>
#include <optional>

#include "core/memory_check.h"
#include "core/simd/target_name.h"
#include "ops/conv/cpu/backward/phases.h"
#include "ops/conv/cpu/backward/tasks.h"
#include "ops/conv/cpu/depthwise.h"
#include "ops/conv/cpu/forward/kernels.h"
#include "ops/conv/cpu/forward/method.h"
#include "ops/matmul/cpu/microkernel.h"
#include "ops/matmul/cpu/span.h"
#include "tarn/core/backend.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

class DirectInputGradient {
 public:
  DirectInputGradient(const Plan& plan, Request request, int threads)
      : plan_(plan),
        adds_(request == Request::add),
        threads_(threads_for_pass(plan, threads)),
        most_rows_(std::clamp<std::int64_t>(cached_floats / plan.out_channels, 48, 384)),
        most_columns_(4 * kernel_.panel_width) {
    std::int64_t phase_cells = 1;
    double part_bytes = sizeof(Part);
    for (std::size_t i = 0; i < 3; ++i) {
      phases_[i] = exact_phases_of(plan.axes[i]);
      phase_cells *= ceil_div(plan.axes[i].in, plan.axes[i].stride);
      part_bytes *= static_cast<double>(phases_[i].size());
    }
    require_memory(part_bytes, "the table of a convolution's strides");
    images_ = part_size(plan.batch, std::max<std::int64_t>(most_rows_ / phase_cells, 1));
    for (const Phase& depth : phases_[0]) {
      for (const Phase& height : phases_[1]) {
        for (const Phase& width : phases_[2]) add_parts({&depth, &height, &width});
      }
    }
  }
  DirectInputGradient(const DirectInputGradient&) = delete;

  std::size_t scratch_bytes() const { return worker_bytes() * static_cast<std::size_t>(threads_); }
  std::size_t held_bytes() const {
    return parts_.size() * sizeof(Part) +
           (phases_[0].size() + phases_[1].size() + phases_[2].size()) * sizeof(Phase);
  }

  void run(const KernelCall& call) const {
    const std::int64_t blocks = ceil_div(plan_.in_channels, most_columns_);
    const std::int64_t per_part = blocks * plan_.groups;
    const std::int64_t per_batch = per_part * std::ssize(parts_);
    const std::int64_t count = per_batch * ceil_div(plan_.batch, images_);
    for_each_task(count, threads_, [&](std::int64_t task, int worker) {
      const Part& part = parts_[static_cast<std::size_t>(task % per_batch / per_part)];
      auto* const offsets = reinterpret_cast<std::int64_t*>(
          call.scratch + worker_bytes() * static_cast<std::size_t>(worker));
      const std::int64_t rows = list_rows(part, task / per_batch * images_, offsets);
      multiply(call, rows, offsets,
               list_taps(part, reinterpret_cast<Segment*>(offsets + 2 * most_rows_)),
               task % per_part / blocks, task % blocks * most_columns_);
    });
  }

 private:
  /// Of dy, for one product: half of a typical L2 cache.
  static constexpr std::int64_t cached_floats = 1 << 16;

  /// Some of the cells, in `images_` images, that have one phase along each axis.
  struct Part {
    std::array<const Phase*, 3> phases;
    Span rows;
  };

  std::size_t worker_bytes() const {
    return round_up(static_cast<std::size_t>(most_rows_ + plan_.taps()) * sizeof(Segment),
                    Backend::alignment);
  }

  void add_parts(const std::array<const Phase*, 3>& phases) {
    const auto [depth, height, width] = phases;
    if (adds_ && depth->taps * height->taps * width->taps == 0) return;
    const std::int64_t rows = images_ * depth->cells * height->cells * width->cells;
    for_each_span({0, rows}, part_size(rows, most_rows_),
                  [&](Span some) { parts_.push_back({phases, some}); });
  }

  /// Writes where each row starts in dy and, `most_rows_` further on, in dx. Gives their number.
  std::int64_t list_rows(const Part& part, std::int64_t first_image, std::int64_t* offsets) const {
    const auto [depth, height, width] = part.phases;
    std::int64_t line = part.rows.begin / width->cells;
    std::int64_t column = part.rows.begin % width->cells;
    std::int64_t row = 0;
    for (; row < part.rows.size; ++line, column = 0) {
      const std::int64_t plane = line / height->cells;
      const std::array<std::int64_t, 3> at{plane % depth->cells, line % height->cells, column};
      std::int64_t from = first_image + plane / depth->cells;
      std::int64_t to = from;
      if (from >= plan_.batch) break;
      for (std::size_t i = 0; i < 3; ++i) {
        const pooling::Axis& axis = plan_.axes[i];
        from =
            from * axis.out + (part.phases[i]->taps > 0 ? part.phases[i]->first_output + at[i] : 0);
        to = to * axis.in + part.phases[i]->first_cell + at[i] * axis.stride;
      }
      for (; column < width->cells && row < part.rows.size; ++column, ++row) {
        offsets[row] = from++ * plan_.groups * plan_.out_channels;
        offsets[most_rows_ + row] = to * plan_.groups * plan_.in_channels;
        to += plan_.axes[2].stride;
      }
    }
    return row;
  }

  std::span<const Segment> list_taps(const Part& part, Segment* segments) const {
    const auto [depth, height, width] = part.phases;
    Segment* next = segments;
    for (std::int64_t d = 0; d < depth->taps; ++d) {
      for (std::int64_t h = 0; h < height->taps; ++h) {
        for (std::int64_t w = 0; w < width->taps; ++w) {
          std::int64_t back = 0, tap = 0;
          for (std::size_t i = 0; const std::int64_t step : {d, h, w}) {
            const Phase& phase = *part.phases[i];
            back = back * plan_.axes[i].out + step * phase.output_step;
            tap = tap * plan_.axes[i++].kernel + phase.first_tap + step * phase.tap_step;
          }
          *next++ = {-back * plan_.groups * plan_.out_channels,
                     tap * plan_.out_channels * kernel_.panel_width};
        }
      }
    }
    return {segments, next};
  }

  void multiply(const KernelCall& call, std::int64_t rows, const std::int64_t* offsets,
                std::span<const Segment> taps, std::int64_t group, std::int64_t column) const {
    const std::int64_t depth = plan_.taps() * plan_.out_channels;
    const float* const weights = call.input<float>(2) +
                                 group * kernel_.packed_size(depth, plan_.in_channels) +
                                 column * depth;
    kernel_.multiply(
        {.rows = rows,
         .columns = std::min(most_columns_, plan_.in_channels - column),
         .depth = taps.empty() ? 0 : plan_.out_channels,
         .a = {.data = call.input<float>(0) + group * plan_.out_channels, .row_offsets = offsets},
         .b = kernel_.packed(weights, depth),
         .c = {.data = call.output<float>(0) + group * plan_.in_channels + column,
               .row_offsets = offsets + most_rows_},
         .segments = taps,
         .accumulates = adds_});
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  bool adds_;
  int threads_;
  std::int64_t most_rows_;
  std::int64_t most_columns_;
  std::int64_t images_ = 1;
  std::array<std::vector<Phase>, 3> phases_;
  std::vector<Part> parts_;
};

Kernel packing_in_scratch(const Plan& plan, Request request, int threads) {
  const Dims weights{plan.groups * plan.out_channels, plan.in_channels, plan.taps()};
  const std::size_t packed_bytes =
      round_up(TensorType{{packed_input_gradient_size(weights)}}.bytes(), Backend::alignment);
  Kernel kernel = prepare_packed_input_gradient(plan, request, threads);
  kernel.scratch_bytes += packed_bytes;
  kernel.run = [=, pack = prepare_input_gradient_packing(weights, plan.groups, threads).run,
                convolve = std::move(kernel.run)](const KernelCall& call) {
    void* const packed = call.scratch;
    pack({call.inputs.subspan(2), {&packed, 1}});
    const std::array<const void*, 3> inputs{call.inputs[0], nullptr, packed};
    convolve({inputs, call.outputs, call.scratch + packed_bytes});
  };
  return kernel;
}

bool has_one_filter_a_channel(const Plan& plan) {
  return is_depthwise(plan) && plan.out_channels == 1;
}

bool is_narrow(const Plan& plan) {
  return plan.groups == 1 && 2 * plan.in_channels <= microkernel().lanes && plan.axes[2].kernel > 1;
}

/// At stride 1 the gradient is a convolution of dy, which is worth having for Winograd's sake.
std::optional<Plan> as_winograd_convolution(Plan plan) {
  if (plan.groups > 1) return std::nullopt;
  std::swap(plan.in_channels, plan.out_channels);
  for (pooling::Axis& axis : plan.axes) {
    if (axis.stride > 1 || axis.kept() < axis.in) return std::nullopt;
    std::swap(axis.in, axis.out);
    axis.pad_begin = axis.extent() - 1 - axis.pad_begin;
    axis.pad_end = 0;
  }
  const bool is_direct = choose_algorithm(plan, /*packs_in_each_run=*/true) == Algorithm::direct;
  return is_direct && !streams_weights(plan) ? std::nullopt : std::optional(plan);
}

}  // namespace

bool takes_direct_input_gradient(const Plan& plan) {
  return !has_one_filter_a_channel(plan) && !is_narrow(plan) && !as_winograd_convolution(plan);
}

std::int64_t packed_input_gradient_size(const Dims& weights) {
  Dims padded = weights;
  padded[1] = round_up(weights[1], microkernel().panel_width);
  return padded.product();
}

/// To [group][panel of channels][tap][filter][channel].
Kernel prepare_input_gradient_packing(const Dims& weights, std::int64_t groups, int threads) {
  const std::int64_t filters = weights[0] / groups;
  const std::int64_t channels = weights[1];
  const std::int64_t taps = weights.slice(2, weights.size()).product();
  const auto run = [=, &kernel = microkernel(),
                    team = threads_for(weights.product() * 4, threads)](const KernelCall& call) {
    // Few enough filters that their weights stay in the L1 cache from tap to tap.
    constexpr std::int64_t strip = 8;
    const std::int64_t width = kernel.panel_width;
    const std::int64_t panels = ceil_div(channels, width);
    const std::int64_t strips = ceil_div(filters, strip);
    parallel_for(groups * strips * panels, team, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t group = task / panels / strips;
        const std::int64_t filter = task / panels % strips * strip;
        const std::int64_t panel = task % panels;
        const float* const from =
            call.input<float>(0) + ((group * filters + filter) * channels + panel * width) * taps;
        for (std::int64_t tap = 0; tap < taps; ++tap) {
          kernel.pack({from + tap, std::min(strip, filters - filter),
                       std::min(width, channels - panel * width), channels * taps, taps},
                      call.output<float>(0) +
                          (((group * panels + panel) * taps + tap) * filters + filter) * width);
        }
      }
    });
  };
  return {.run = run, .name = "panels"};
}

Kernel prepare_packed_input_gradient(const Plan& plan, Request request, int threads) {
  const auto engine = std::make_shared<const DirectInputGradient>(plan, request, threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "direct " + target_name(microkernel().target),
          .scratch_bytes = engine->scratch_bytes(),
          .held_bytes = engine->held_bytes()};
}

Kernel prepare_input_gradient(const Plan& plan, Request request, int threads) {
  if (has_one_filter_a_channel(plan))
    return prepare_depthwise_input_gradient(plan, request, threads);
  if (is_narrow(plan)) return prepare_narrow_input_gradient(plan, request, threads);
  const std::optional<Plan> forward = as_winograd_convolution(plan);
  if (!forward) return packing_in_scratch(plan, request, threads);
  Kernel kernel = prepare_flipped_conv(*forward, request, threads);
  kernel.run = [convolve = std::move(kernel.run)](const KernelCall& call) {
    convolve({std::array{call.inputs[0], call.inputs[2]}, call.outputs, call.scratch});
  };
  return kernel;
}

}  // namespace tarn::cpu
