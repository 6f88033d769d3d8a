// An image's few channels would leave most of each vector empty. So the taps along a row become
// columns too: a product gives what each output adds to each cell of its window in one row of dx.

#include <memory>

#include "core/simd/target_name.h"
#include "ops/conv/cpu/backward/input_gradient.h"
#include "ops/conv/cpu/backward/phases.h"
#include "ops/conv/cpu/backward/tasks.h"
#include "ops/matmul/cpu/microkernel.h"
#include "ops/matmul/cpu/scratch.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

class NarrowInputGradient {
 public:
  NarrowInputGradient(const Plan& plan, Request request, int threads)
      : plan_(plan),
        adds_(request == Request::add),
        threads_(threads_for_pass(plan, threads)),
        columns_(round_up(plan.axes[2].kernel * plan.in_channels, kernel_.lanes)),
        lines_(plan.axes[0].kernel * plan.axes[1].kernel),
        depths_(phases_of(plan.axes[0])),
        heights_(phases_of(plan.axes[1])),
        weights_(shared_.add({lines_, plan.out_channels, columns_})),
        shares_(own_.add({most_outputs, columns_})),
        segments_(own_.add({lines_, sizeof(Segment) / sizeof(float)})) {}

  std::size_t scratch_bytes() const { return offset_of(threads_); }
  std::size_t held_bytes() const { return (depths_.size() + heights_.size()) * sizeof(Phase); }

  void run(const KernelCall& call) const {
    pack(call.input<float>(2), weights_.in(call.scratch));
    const std::int64_t rows = plan_.batch * plan_.axes[0].in * plan_.axes[1].in;
    parallel_for(rows, threads_, [&](std::int64_t begin, std::int64_t end, int worker) {
      for (std::int64_t row = begin; row < end; ++row)
        compute_row(call, row, call.scratch + offset_of(worker));
    });
  }

 private:
  static constexpr std::int64_t most_outputs = 96;

  std::size_t offset_of(int worker) const {
    return shared_.bytes() + own_.bytes() * static_cast<std::size_t>(worker);
  }

  /// To [line of taps][filter][tap][channel].
  void pack(const float* weights, float* to) const {
    const std::int64_t taps = plan_.axes[2].kernel, channels = plan_.in_channels;
    std::fill_n(to, lines_ * plan_.out_channels * columns_, 0.0F);
    for (std::int64_t line = 0; line < lines_; ++line) {
      for (std::int64_t filter = 0; filter < plan_.out_channels; ++filter, to += columns_) {
        kernel_.copy(
            {weights + filter * plan_.patch_size() + line * taps, taps, channels, 1, plan_.taps()},
            to, channels);
      }
    }
  }

  /// Calls `visit(tap, output)` for each tap that reaches a cell.
  template <class Visit>
  static void for_each_tap(const pooling::Axis& axis, const std::vector<Phase>& phases,
                           std::int64_t cell, const Visit& visit) {
    const Phase& phase = phases[phase_index(axis, cell)];
    std::int64_t output = phase.first_output + (cell - phase.first_cell) / axis.stride;
    for (std::int64_t i = 0; i < phase.taps; ++i, output -= phase.output_step) {
      if (output >= 0 && output < axis.out) visit(phase.first_tap + i * phase.tap_step, output);
    }
  }

  /// The rows of dy that reach a row of dx, each with its line of taps.
  std::span<const Segment> list_lines(std::int64_t row, Segment* segments) const {
    const pooling::Axis &depth = plan_.axes[0], &height = plan_.axes[1];
    const std::int64_t plane = row / height.in, filters = plan_.out_channels;
    Segment* next = segments;
    for_each_tap(depth, depths_, plane % depth.in, [&](std::int64_t depth_tap, std::int64_t layer) {
      const std::int64_t top = (plane / depth.in * depth.out + layer) * height.out;
      for_each_tap(height, heights_, row % height.in, [&](std::int64_t tap, std::int64_t line) {
        *next++ = {(top + line) * plan_.axes[2].out * filters,
                   (depth_tap * height.kernel + tap) * filters * columns_};
      });
    });
    return {segments, next};
  }

  void compute_row(const KernelCall& call, std::int64_t row, std::byte* scratch) const {
    const pooling::Axis& width = plan_.axes[2];
    const std::int64_t filters = plan_.out_channels;
    float* const dx = call.output<float>(0) + row * width.in * plan_.in_channels;
    if (!adds_) std::fill_n(dx, width.in * plan_.in_channels, 0.0F);
    const auto lines = list_lines(row, reinterpret_cast<Segment*>(segments_.in(scratch)));
    if (lines.empty()) return;
    for_each_span({0, width.out}, most_outputs, [&](Span outputs) {
      kernel_.multiply({.rows = outputs.size,
                        .columns = columns_,
                        .depth = filters,
                        .a = {call.input<float>(0) + outputs.begin * filters, filters},
                        .b = {weights_.in(call.scratch), columns_, kernel_.panel_width},
                        .c = {shares_.in(scratch), columns_},
                        .segments = lines});
      add_shares(shares_.in(scratch), outputs, dx);
    });
  }

  void add_shares(const float* shares, Span outputs, float* dx) const {
    const pooling::Axis& width = plan_.axes[2];
    const std::int64_t channels = plan_.in_channels;
    for (std::int64_t tap = 0; tap < width.kernel; ++tap) {
      const std::int64_t shift = tap * width.dilation - width.pad_begin;
      const std::int64_t first = std::max(outputs.begin, ceil_div(-shift, width.stride));
      const std::int64_t end =
          std::min(outputs.end(), ceil_div(width.kept() - shift, width.stride));
      for (std::int64_t channel = 0; channel < channels; ++channel) {
        for (std::int64_t output = first; output < end; ++output) {
          dx[(output * width.stride + shift) * channels + channel] +=
              shares[(output - outputs.begin) * columns_ + tap * channels + channel];
        }
      }
    }
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  bool adds_;
  int threads_;
  std::int64_t columns_;
  std::int64_t lines_;
  std::vector<Phase> depths_;
  std::vector<Phase> heights_;
  ScratchPlan shared_;
  /// Of each thread.
  ScratchPlan own_;
  ScratchPart weights_;
  ScratchPart shares_;
  ScratchPart segments_;
};

}  // namespace

Kernel prepare_narrow_input_gradient(const Plan& plan, Request request, int threads) {
  const auto engine = std::make_shared<const NarrowInputGradient>(plan, request, threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "few channels " + target_name(microkernel().target),
          .scratch_bytes = engine->scratch_bytes(),
          .held_bytes = engine->held_bytes()};
}

}  // namespace tarn::cpu
