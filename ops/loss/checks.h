#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

#include "core/arithmetic.h"
#include "ops/floating.h"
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

/// Calls `visitor` with the C++ type of one of CheckRange's element types.
template <class Visitor>
decltype(auto) visit_checked(DType dtype, const Visitor& visitor) {
  if (dtype == DType::int32) return visitor(std::type_identity<std::int32_t>{});
  if (dtype == DType::int64) return visitor(std::type_identity<std::int64_t>{});
  return visit_floating(dtype, visitor);
}

/// A kernel of CheckRange, whose `run` reports an offending element as the bits of a double.
Kernel range_kernel(const KernelSpec& spec, std::function<void(const KernelCall&)> run);

}  // namespace tarn::losses
