#pragma once

#include <algorithm>
#include <optional>

#include "ops/pooling/geometry.h"
#include "ops/reduce/plan.h"

namespace tarn::pooling {

/// The values of a global pooling as work for the reduce engine, if its rules give the same. They
/// differ for integers, which it truncates, and its only norms are L1 and L2.
inline std::optional<reduce::Plan> as_reduction(const Geometry& geometry, Request request) {
  const bool is_other_norm = geometry.type == PoolType::lp && geometry.p != 1 && geometry.p != 2;
  if (!std::ranges::all_of(geometry.axes, &Axis::is_global) || !is_floating(geometry.dtype) ||
      is_other_norm || request == Request::null) {
    return std::nullopt;
  }
  const Reduction reduction = geometry.type == PoolType::max   ? Reduction::max
                              : geometry.type == PoolType::avg ? Reduction::mean
                              : geometry.type == PoolType::sum ? Reduction::sum
                              : geometry.p == 1                ? Reduction::l1
                                                               : Reduction::l2;
  reduce::Plan plan = reduce::plan_middle_axis(reduction, geometry.outer, geometry.input_cells(),
                                               geometry.inner, geometry.dtype, request);
  if (geometry.divisor_override != 0) plan.divisor = geometry.divisor_override;
  return plan;
}

}  // namespace tarn::pooling
