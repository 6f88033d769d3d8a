#pragma once

// The gradient of a convolution's weights, for float32 and channels-last, and with no tensor empty.
// It is a sum over all outputs. A method adds one chunk of those at a time, to one tile of the
// result.

#include <cstdint>
#include <functional>
#include <string>

#include "core/prefetch.h"
#include "ops/conv/plan.h"
#include "ops/matmul/cpu/span.h"

namespace tarn::cpu {

/// Calls have the inputs (dy, x), and write their output.
Kernel prepare_weight_gradient(const conv_plan::Plan& plan, int threads);

struct WeightChunk {
  /// At the tile's first channel and first filter.
  const float* x = nullptr;
  const float* dy = nullptr;
  std::int64_t channels = 0;
  std::int64_t filters = 0;
  std::int64_t index = 0;
  /// [channel][tap][filter], with `sums_step` between taps.
  float* sums = nullptr;
  /// Whether they are to be written, not added to.
  bool is_first = false;
  float* scratch = nullptr;
};

struct WeightMethod {
  std::string name;
  /// The most that a tile has.
  std::int64_t channels = 1;
  std::int64_t filters = 1;
  std::int64_t sums_step = 1;
  std::int64_t chunks = 1;
  std::int64_t scratch_floats = 0;
  std::size_t held_bytes = 0;
  std::function<void(const WeightChunk&)> add{};
};

WeightMethod direct_weight_method(const conv_plan::Plan& plan);

/// Whether the kernel is 3x3 at stride 1, and there is enough work to pay for the transforms.
bool suits_winograd_weight_method(const conv_plan::Plan& plan);
WeightMethod winograd_weight_method(const conv_plan::Plan& plan);

/// For a tile of this many filters. A line between rows keeps them out of each other's cache sets.
inline std::int64_t sums_step_for(std::int64_t filters) {
  return round_up(filters, 2 * line_floats) + line_floats;
}

}  // namespace tarn::cpu
