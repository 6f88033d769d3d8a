#pragma once

#include <cstdint>
#include <functional>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"

namespace tarn::losses {

struct RangePlan {
  explicit RangePlan(const KernelSpec& spec);

  /// False for NaN.
  TARN_HOST_DEVICE bool holds(double value) const { return value >= least && value <= most; }

  double least;
  double most;
  std::int64_t size;
  bool adds;
};

/// A kernel of CheckRange, whose `run` reports an offending element as the bits of a double.
Kernel range_kernel(const KernelSpec& spec, std::function<void(const KernelCall&)> run);

}  // namespace tarn::losses
