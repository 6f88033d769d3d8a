#pragma once

// Input cells that are a stride apart are reached by the same taps, from neighbouring outputs. So
// the gradient of such a phase is a convolution of stride 1 with a part of the kernel, and nothing
// is multiplied by the zeros that a dilated dy would have.

#include <cstdint>
#include <vector>

#include "ops/pooling/geometry.h"

namespace tarn::cpu {

/// Cell `i` of a phase is `first_cell + i * stride`. Its tap `j` is `first_tap + j * tap_step`, and
/// reaches it from the output `first_output + i - j * output_step`.
struct Phase {
  std::int64_t first_cell = 0;
  std::int64_t cells = 0;
  std::int64_t first_tap = 0;
  std::int64_t taps = 0;
  std::int64_t first_output = 0;
  std::int64_t tap_step = 1;
  std::int64_t output_step = 1;
};

/// They cover each cell once. Near the ends of the axis, they name outputs that do not exist.
std::vector<Phase> phases_of(const pooling::Axis& axis);

/// Which of those has the cell.
std::size_t phase_index(const pooling::Axis& axis, std::int64_t cell);

/// The same, cut where taps drop out, so that all their outputs exist.
std::vector<Phase> exact_phases_of(const pooling::Axis& axis);

}  // namespace tarn::cpu
