#pragma once

// One launch of the GPU's reduce engine, as its kernel sees it.
//
// A block makes the results of one task, or of one chunk of a task's tiles. Each thread owns a few
// packs of a tile's slots, and reduces them across the tiles in its registers. The block then folds
// the tile's reduced axes in shared memory.

#include <cstdint>

#include "core/arithmetic.h"
#include "core/cuda/divider.h"
#include "ops/reduce/plan.h"

namespace tarn::reduce::gpu {

using tarn::gpu::Divider;

inline constexpr int block_size = 256;
inline constexpr int pack_lanes = 4;

/// The size of a tile, of which each thread keeps 64 bytes of states in its registers.
TARN_HOST_DEVICE constexpr int slots_for(int state_bytes) { return block_size * 64 / state_bytes; }

/// Where a slot is in shared memory. The gaps keep runs of even length out of each other's banks.
TARN_HOST_DEVICE constexpr int padded(int slot) { return slot + (slot >> 5); }

/// An axis that counts tasks or tiles.
struct OuterAxis {
  Divider<int> size;
  std::int64_t strides[array_count];
};

/// An axis within a row of a tile.
struct InnerAxis {
  Divider<int> size;
  int strides[array_count];
};

/// How the slots of a pack lie in an array.
enum class Packing : std::uint8_t {
  dense,      ///< side by side, as are all of the row's
  run,        ///< side by side
  same,       ///< on one element
  scattered,  ///< in any other way
};

/// In each run of `from` slots, combines those that are a multiple of `to` apart.
struct FoldStep {
  int from;
  Divider<int> to;
  int outputs;
};

/// What a reducer needs to know.
struct Operation {
  Reduction reduction;
  /// Whether it sums or multiplies some function of each element.
  bool maps;
  bool select_last_index;
  std::uint64_t empty_result;
};

inline Operation operation_of(const Plan& plan) {
  using enum Reduction;
  const Reduction reduction = plan.reduction;
  const bool maps =
      reduction == l1 || reduction == sum_square || reduction == nansum || reduction == nanprod;
  return {reduction, maps, plan.select_last_index, plan.empty_result()};
}

/// Whether it adds up its elements, or some function of each.
constexpr bool is_a_sum(Reduction reduction) {
  using enum Reduction;
  return reduction == sum || reduction == mean || reduction == nansum || reduction == l1 ||
         reduction == sum_square;
}

struct Pass {
  Divider<int> tasks;
  int tiles;
  int chunk_tiles;
  /// How many of a task's first tiles are full, and evenly spaced in memory.
  int even_tiles;
  /// The first `task_rank` count tasks, and the rest, up to `outer_rank`, count tiles.
  OuterAxis outer[max_rank];
  int task_rank;
  int outer_rank;

  std::int64_t all_rows;
  int height;
  std::int64_t row_strides[array_count];
  /// The slots from one row to the next.
  Divider<int> pitch;
  bool rows_are_adjacent;
  std::int64_t all_groups;
  int breadth;
  int group_size;
  int group_results;
  /// Innermost first.
  InnerAxis inner[max_rank];
  int inner_rank;
  int group_strides[array_count];
  Packing packings[array_count];

  /// Whether each pack has one result, so that a thread can fold it before it shares it.
  bool packs_fold;
  /// Each at least halves a tile.
  FoldStep folds[12];
  int fold_count;

  Operation operation;
  int operands;
  DType dtypes[most_operands];
  BinaryOp outer_function;
  BinaryOp inner_function;

  std::int64_t results;
  /// Whether the results are those of chunks, for another pass to finish.
  bool is_partial;
  std::int64_t divisor;
  DType result_dtype;
  bool adds;
};

Pass make_pass(const Plan& plan, int state_bytes);

struct PassMemory {
  const void* inputs[most_operands] = {};
  void* results = nullptr;
  /// For argmax and argmin: the position of each input if those are the extremes of chunks, and
  /// where the positions go if the results are.
  const std::int64_t* given_positions = nullptr;
  std::int64_t* found_positions = nullptr;
};

struct PassKernel {
  void (*function)(Pass, PassMemory);
  /// What it keeps for each slot.
  int state_bytes;
};

PassKernel kernel_for(const Plan& plan);

}  // namespace tarn::reduce::gpu
