#pragma once

#include <cstdint>
#include <span>

#include "ops/shape/gather_plan.h"

namespace tarn::shapes::cpu {

/// Row `r` of dx is the sum of the rows of dy that `positions` lists from `starts[r]` up to
/// `starts[r + 1]`, in that order.
struct RowSums {
  GatherPlan plan;
  const std::int64_t* starts;
  const std::int64_t* positions;
  /// For each row, the end of a run of rows that can be summed as one, as each reads the positions
  /// after those of the row before.
  const std::int64_t* run_ends;
  const void* dy;
  void* dx;

  std::span<const std::int64_t> positions_of(std::int64_t row) const {
    return {positions + starts[row], positions + starts[row + 1]};
  }
};

struct RowSummer {
  /// Does the rows from `begin` up to `end`, of all `outer * rows`.
  void (*sum)(RowSums sums, std::int64_t begin, std::int64_t end);
  /// The Highway target that it was compiled for.
  std::int64_t target;
};

/// For the active instruction set.
RowSummer row_summer(DType dtype);

}  // namespace tarn::shapes::cpu
