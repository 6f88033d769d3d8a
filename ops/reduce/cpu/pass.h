#pragma once

// One pass of the CPU's reduce engine over its inputs: all that is decided in the prepare phase.

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/elementwise/cpu/rows.h"
#include "ops/reduce/cpu/lanes.h"
#include "ops/reduce/tiling.h"

namespace tarn::reduce::cpu {

/// How an array's elements are repeated to line up with those of a tile.
struct Spread {
  /// The inverse of these, from the last to the first.
  std::vector<FoldShape> folds;
  /// The array's own elements for one group.
  std::int64_t group_size = 1;
};

/// A worker's buffers. Each holds a row of a tile, or several if they are adjacent.
enum Buffer : std::uint8_t {
  // The first are named by an Array, and hold its spread elements.
  spare = array_count,
  produced,
  folded_even,
  folded_odd,
  reference,
  finished,
  /// One more follows for each level of the pairwise sum.
  sums,
};

struct Pass {
  /// `may_split` lets a few long tasks be cut into chunks, whose results another pass must reduce.
  Pass(Plan whole, bool may_split);

  std::int64_t units() const { return tiling.tasks * chunks; }
  /// The bytes that are read, which tell whether threads pay.
  std::int64_t bytes() const { return plan.results * plan.count * element_bytes; }
  bool stores_as_is() const {
    return plan.request == Request::write && plan.result_dtype == plan.accumulator;
  }
  /// Writes or adds accumulators to the output, in its type. `buffer` is overwritten.
  void store(const void* values, void* output, std::int64_t count, void* buffer) const;

  Plan plan;
  std::int64_t element_bytes;
  std::int64_t result_bytes;
  /// Does what `first_fold` does, to the input's own memory. Null if that needs other work first.
  FoldKernel in_place_fold;
  Tiling tiling;
  std::int64_t chunks = 1;
  /// How many rows a buffer holds.
  std::int64_t piece_rows = 1;
  std::int64_t buffer_bytes = 0;
  std::int64_t worker_bytes = 0;

  std::array<Spread, array_count> spreads{};
  std::array<std::int64_t, most_operands> operand_bytes{};
  /// How many elements of each operand leave enough after them for the kernels' slack.
  std::array<std::int64_t, most_operands> readable{};

  RowKernels rows;
  /// For the elements, and for what comes of them.
  FoldKernel first_fold;
  FoldKernel later_fold;
  /// For the second sweep of logsumexp, argmax and argmin.
  FoldKernel second_sweep_fold;
  FoldKernel add;
  std::array<elementwise::cpu::Conversion, most_operands> loads{};
  elementwise::cpu::Conversion load_result;
  elementwise::cpu::Conversion store_result;
  elementwise::cpu::RowKernel outer = nullptr;
  elementwise::cpu::RowKernel inner = nullptr;
};

}  // namespace tarn::reduce::cpu
