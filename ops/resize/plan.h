#pragma once

#include <cstdint>
#include <vector>

#include "ops/resize/taps.h"
#include "tarn/graph/kernel.h"

namespace tarn::resizing {

enum class Direction : std::uint8_t { forward, backward };

struct Axis {
  /// The product of the unchanged axes between this one and the one before.
  std::int64_t outer = 1;
  Taps taps{};
};

/// A resize or its gradient, over [outer, axis, outer, axis, ..., inner], with at least one axis.
struct Plan {
  std::vector<Axis> axes{};
  std::int64_t inner = 1;
  DType dtype = DType::float32;
  /// Whether each result is a copy of at most one element, whose bits it keeps.
  bool copies = false;
  /// The bits of a result that has no taps on some axis.
  std::uint64_t fill = 0;

  /// The type of the weights and the sums.
  DType compute() const {
    const bool is_wide = size_of(dtype) == 8 || (dtype == DType::int32 && !copies);
    return is_wide ? DType::float64 : DType::float32;
  }
};

Plan make_plan(Direction direction, const KernelSpec& spec);

/// Weights, as a host tensor of the plan's compute type.
Tensor weights_for(const Plan& plan, const std::vector<double>& weights);

namespace cpu {
Kernel prepare(const Plan& plan, int threads);
}

}  // namespace tarn::resizing
