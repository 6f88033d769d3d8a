// Each phase of a row is a depthwise convolution of dy, with the phase's taps in reverse.

#include <array>
#include <memory>

#include "core/simd/target_name.h"
#include "ops/conv/cpu/backward/input_gradient.h"
#include "ops/conv/cpu/backward/phases.h"
#include "ops/conv/cpu/backward/tasks.h"
#include "ops/conv/cpu/depthwise.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

struct PhaseWindows : Phase {
  /// Over dy.
  pooling::Axis windows;
  /// How many taps the axis's earlier phases have.
  std::int64_t taps_before = 0;

  std::int64_t reversed_tap(std::int64_t index) const {
    return first_tap + (taps - 1 - index) * tap_step;
  }
};

std::vector<PhaseWindows> windows_of(const pooling::Axis& axis) {
  std::vector<PhaseWindows> all;
  for (std::int64_t taps = 0; const Phase& phase : phases_of(axis)) {
    const pooling::Axis windows{
        .in = axis.out,
        .out = phase.cells,
        .kernel = phase.taps,
        .dilation = phase.output_step,
        .pad_begin = (phase.taps - 1) * phase.output_step - phase.first_output};
    all.push_back({phase, windows, taps});
    taps += phase.taps;
  }
  return all;
}

class DepthwiseInputGradient {
 public:
  DepthwiseInputGradient(const Plan& plan, Request request, int threads)
      : plan_(plan),
        adds_(request == Request::add),
        threads_(threads_for_pass(plan, threads)),
        phases_{windows_of(plan.axes[0]), windows_of(plan.axes[1]), windows_of(plan.axes[2])} {
    for (const PhaseWindows& width : phases_[2]) {
      kernels_.push_back(depthwise_kernels(plan_of(phases_[0][0], phases_[1][0], width)));
    }
  }

  std::size_t held_bytes() const {
    return (phases_[0].size() + phases_[1].size() + phases_[2].size()) * sizeof(PhaseWindows);
  }

  void run(const KernelCall& call) const {
    auto* const weights = reinterpret_cast<float*>(call.scratch);
    for (const PhaseWindows& depth : phases_[0]) {
      for (const PhaseWindows& height : phases_[1]) {
        for (const PhaseWindows& width : phases_[2]) {
          pack(depth, height, width, call.input<float>(2),
               weights + start_of(depth, height, width));
        }
      }
    }
    const std::int64_t rows = plan_.batch * plan_.axes[0].in * plan_.axes[1].in;
    parallel_for(rows, threads_, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t row = begin; row < end; ++row) convolve_row(call, weights, row);
    });
  }

 private:
  using Along = const PhaseWindows&;

  Plan plan_of(Along depth, Along height, Along width) const {
    return {.groups = plan_.groups, .axes = {depth.windows, height.windows, width.windows}};
  }

  /// Of a phase's weights.
  std::int64_t start_of(Along depth, Along height, Along width) const {
    const std::int64_t row_taps = plan_.axes[2].kernel;
    return plan_.groups *
           (depth.taps_before * plan_.axes[1].kernel * row_taps +
            depth.taps * (height.taps_before * row_taps + height.taps * width.taps_before));
  }

  void pack(Along depth, Along height, Along width, const float* weights, float* to) const {
    const std::int64_t taps = plan_.taps();
    for (std::int64_t i = 0; i < depth.taps * height.taps * width.taps; ++i) {
      const std::int64_t line =
          depth.reversed_tap(i / width.taps / height.taps) * plan_.axes[1].kernel +
          height.reversed_tap(i / width.taps % height.taps);
      const float* const from =
          weights + line * plan_.axes[2].kernel + width.reversed_tap(i % width.taps);
      for (std::int64_t channel = 0; channel < plan_.groups; ++channel)
        *to++ = from[channel * taps];
    }
  }

  void convolve_row(const KernelCall& call, const float* weights, std::int64_t row) const {
    const auto& [planes, lines, columns] = plan_.axes;
    const std::int64_t plane = row / lines.in % planes.in;
    const std::int64_t line = row % lines.in;
    Along depth = phases_[0][phase_index(planes, plane)];
    Along height = phases_[1][phase_index(lines, line)];
    const std::int64_t first = (line - height.first_cell) / lines.stride;
    const DepthwiseRows rows{
        call.input<float>(0) + row / lines.in / planes.in * plan_.output_cells() * plan_.groups,
        (plane - depth.first_cell) / planes.stride, first, first + 1};
    const std::int64_t step = std::min(columns.stride, columns.in) * plan_.groups;
    for (std::size_t i = 0; i < kernels_.size(); ++i) {
      Along width = phases_[2][i];
      float* const dx =
          call.output<float>(0) + (row * columns.in + width.first_cell) * plan_.groups;
      kernels_[i].convolve(plan_of(depth, height, width), rows,
                           weights + start_of(depth, height, width), dx, step,
                           {.residual = adds_ ? dx : nullptr, .residual_row_step = step});
    }
  }

  Plan plan_;
  bool adds_;
  int threads_;
  std::array<std::vector<PhaseWindows>, 3> phases_;
  /// For each phase of a row.
  std::vector<DepthwiseKernels> kernels_;
};

}  // namespace

Kernel prepare_depthwise_input_gradient(const Plan& plan, Request request, int threads) {
  const auto engine = std::make_shared<const DepthwiseInputGradient>(plan, request, threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = "depthwise " + target_name(microkernel().target),
          .scratch_bytes = TensorType{{plan.groups, plan.taps()}}.bytes(),
          .held_bytes = engine->held_bytes()};
}

}  // namespace tarn::cpu
