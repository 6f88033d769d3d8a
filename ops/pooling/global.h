#pragma once

#include <algorithm>
#include <optional>

#include "ops/pooling/geometry.h"
#include "ops/reduce/plan.h"

namespace tarn::pooling {

/// The values of a global pooling as work for the reduce engine, if its rules give the same. They
/// differ for integers, which it truncates, and it knows neither Lp nor the choices of `max`.
inline std::optional<reduce::Plan> as_reduction(const Geometry& geometry, Request request) {
  if (!std::ranges::all_of(geometry.axes, &Axis::is_global) || !is_floating(geometry.dtype) ||
      geometry.type == PoolType::lp || request == Request::null) {
    return std::nullopt;
  }
  const Reduction reduction = geometry.type == PoolType::max   ? Reduction::max
                              : geometry.type == PoolType::avg ? Reduction::mean
                                                               : Reduction::sum;
  reduce::Plan plan = reduce::plan_middle_axis(reduction, geometry.outer, geometry.input_cells(),
                                               geometry.inner, geometry.dtype, request);
  if (geometry.divisor_override != 0) plan.divisor = geometry.divisor_override;
  return plan;
}

}  // namespace tarn::pooling
