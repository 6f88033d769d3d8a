#include "ops/conv/cpu/backward/phases.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"

namespace tarn::cpu {

std::vector<Phase> phases_of(const pooling::Axis& axis) {
  // Each cell within a stride has a phase, and a tiny transposed convolution may have any stride.
  constexpr std::int64_t longest_stride = 1 << 20;
  if (std::min(axis.stride, axis.in) > longest_stride) {
    fail("a stride of {} over {} cells is above the limit of 2^20", axis.stride, axis.in);
  }
  const std::int64_t common = std::gcd(axis.stride, axis.dilation);
  const Phase empty{.tap_step = axis.stride / common, .output_step = axis.dilation / common};
  std::vector<Phase> phases;
  const auto cover = [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t cell = begin; cell < std::min(end, begin + axis.stride); ++cell) {
      Phase& phase = phases.emplace_back(empty);
      phase.first_cell = cell;
      phase.cells = ceil_div(end - cell, axis.stride);
    }
  };
  cover(0, axis.kept());
  for (std::int64_t tap = 0; tap < std::min(axis.kernel, empty.tap_step); ++tap) {
    const std::int64_t shift = tap * axis.dilation - axis.pad_begin;
    const std::int64_t output = -floor_div(shift, axis.stride);
    const std::int64_t cell = output * axis.stride + shift;
    if (cell >= axis.kept()) continue;
    Phase& phase = phases[static_cast<std::size_t>(cell)];
    phase.first_tap = tap;
    phase.taps = ceil_div(axis.kernel - tap, phase.tap_step);
    phase.first_output = output;
  }
  cover(axis.kept(), axis.in);
  return phases;
}

std::size_t phase_index(const pooling::Axis& axis, std::int64_t cell) {
  if (cell < axis.kept()) return static_cast<std::size_t>(cell % axis.stride);
  return static_cast<std::size_t>(std::min(axis.kept(), axis.stride) +
                                  (cell - axis.kept()) % axis.stride);
}

std::vector<Phase> exact_phases_of(const pooling::Axis& axis) {
  std::vector<Phase> parts;
  for (const Phase& phase : phases_of(axis)) {
    for (std::int64_t i = 0; i < phase.cells; ++i) {
      const std::int64_t output = phase.first_output + i;
      const std::int64_t first = std::clamp<std::int64_t>(
          ceil_div(output - axis.out + 1, phase.output_step), 0, phase.taps);
      const std::int64_t end =
          std::clamp(floor_div(output, phase.output_step) + 1, first, phase.taps);
      const Phase part{phase.first_cell + i * axis.stride,
                       1,
                       phase.first_tap + first * phase.tap_step,
                       end - first,
                       output - first * phase.output_step,
                       phase.tap_step,
                       phase.output_step};
      if (i > 0 && parts.back().first_tap == part.first_tap && parts.back().taps == part.taps) {
        ++parts.back().cells;
      } else {
        parts.push_back(part);
      }
    }
  }
  return parts;
}

}  // namespace tarn::cpu
