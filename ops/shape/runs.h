#pragma once

// Operators that read some positions of their input more than once: Tile, and Pad in all modes but
// the constant one. Each axis of their result is a few runs.

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/layout/pieces.h"

namespace tarn::shapes {

/// The `length` positions from `to` on read those from `from` on, `step` apart. That happens
/// `repeats` times, `period` apart in the result.
struct Run {
  std::int64_t to = 0;
  std::int64_t from = 0;
  std::int64_t length = 0;
  std::int64_t step = 1;
  std::int64_t repeats = 1;
  std::int64_t period = 0;
};
using Runs = std::vector<Run>;

/// For each axis, runs that cover it once, given a node's spec and the shape of its x.
using RunsOf = std::vector<Runs> (*)(const KernelSpec& spec, const Dims& x);

layout::Pieces pieces_of_runs(const KernelSpec& spec, RunsOf runs_of);

/// Gives kernels for all devices to the backward operator, whose first input is dy.
Op& sum_over_runs(Op& backward, RunsOf runs_of);

}  // namespace tarn::shapes
