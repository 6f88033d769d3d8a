#include "ops/shape/cpu/gather.h"

#include <algorithm>
#include <numeric>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/layout/cpu/cells.h"
#include "ops/shape/cpu/row_sums.h"
#include "ops/shape/gather_plan.h"

namespace tarn::shapes::cpu {
namespace {

/// Writes the row that each index names, or reports the first that is out of range.
bool find_rows(const GatherPlan plan, const KernelCall& call, std::int64_t* rows) {
  const void* const indices = call.inputs[1];
  for (std::int64_t i = 0; i < plan.count; ++i) {
    const std::int64_t index = plan.index(indices, i);
    if (!plan.is_in_range(index)) {
      call.fail(index);
      return false;
    }
    rows[i] = plan.row_of(index);
  }
  return true;
}

/// Does the rows of y from `begin` up to `end`.
void copy_rows(const GatherPlan& plan, const std::int64_t* rows, const KernelCall& call,
               std::int64_t begin, std::int64_t end) {
  const std::int64_t bytes = plan.row_bytes();
  layout::cpu::with_cell_copier(static_cast<std::size_t>(bytes), [=](const auto copy) {
    const auto* from = call.input<std::uint8_t>(0) + begin / plan.count * plan.rows * bytes;
    auto* to = call.output<std::uint8_t>(0) + begin * bytes;
    std::int64_t first = begin % plan.count;
    for (std::int64_t left = end - begin; left > 0; first = 0, from += plan.rows * bytes) {
      const std::int64_t last = std::min(plan.count, first + left);
#pragma GCC unroll 4
      for (std::int64_t i = first; i < last; ++i, to += bytes) copy(to, from + rows[i] * bytes);
      left -= last - first;
    }
  });
}

/// A counting sort, which keeps the positions that name one row in their order. `starts` has room
/// for two more than there are rows.
void group_by_row(const GatherPlan plan, const std::int64_t* rows, std::int64_t* starts,
                  std::int64_t* positions) {
  std::fill_n(starts, plan.rows + 2, 0);
  for (std::int64_t i = 0; i < plan.count; ++i) ++starts[rows[i] + 2];
  std::partial_sum(starts, starts + plan.rows + 2, starts);
  for (std::int64_t i = 0; i < plan.count; ++i) positions[starts[rows[i] + 1]++] = i;
}

void find_runs(const RowSums& sums, std::int64_t* run_ends) {
  const auto follows = [](std::int64_t a, std::int64_t b) { return a + 1 == b; };
  for (std::int64_t row = sums.plan.rows - 1; row >= 0; --row) {
    const bool goes_on =
        row + 1 < sums.plan.rows &&
        std::ranges::equal(sums.positions_of(row), sums.positions_of(row + 1), follows);
    run_ends[row] = goes_on ? run_ends[row + 1] : row + 1;
  }
}

std::size_t bytes_of_words(std::int64_t count) { return TensorType{{count}, DType::int64}.bytes(); }

}  // namespace

Kernel prepare_gather(const KernelSpec& spec) {
  const GatherPlan plan(spec);
  const int threads =
      threads_for(2 * static_cast<std::int64_t>(spec.outputs[0].bytes()), spec.threads);
  const auto run = [=](const KernelCall& call) {
    auto* const rows = reinterpret_cast<std::int64_t*>(call.scratch);
    if (!find_rows(plan, call, rows)) return;
    parallel_for(plan.outer * plan.count, threads, [&](std::int64_t begin, std::int64_t end, int) {
      copy_rows(plan, rows, call, begin, end);
    });
  };
  return {.run = run,
          .name = "rows",
          .scratch_bytes = bytes_of_words(plan.count),
          .explain_failure = plan.explain_bad_index()};
}

Kernel prepare_gather_backward(const KernelSpec& spec) {
  const GatherPlan plan(spec);
  const auto bytes = static_cast<std::int64_t>(spec.inputs[0].bytes() + spec.outputs[0].bytes());
  const int threads = threads_for(bytes, spec.threads);
  const RowSummer summer = row_summer(plan.dtype);
  const auto run = [=](const KernelCall& call) {
    auto* const rows = reinterpret_cast<std::int64_t*>(call.scratch);
    std::int64_t* const positions = rows + plan.count;
    std::int64_t* const run_ends = positions + plan.count;
    std::int64_t* const starts = run_ends + plan.rows;
    if (!find_rows(plan, call, rows)) return;
    group_by_row(plan, rows, starts, positions);
    const RowSums sums{plan, starts, positions, run_ends, call.inputs[0], call.outputs[0]};
    find_runs(sums, run_ends);
    parallel_for(plan.outer * plan.rows, threads,
                 [&](std::int64_t begin, std::int64_t end, int) { summer.sum(sums, begin, end); });
  };
  return {.run = run,
          .name = "sorted sums " + target_name(summer.target),
          .scratch_bytes = bytes_of_words(2 * (plan.count + plan.rows + 1)),
          .explain_failure = plan.explain_bad_index()};
}

}  // namespace tarn::shapes::cpu
