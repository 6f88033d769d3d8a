#include "ops/reduce/cpu/pass.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/parallel.h"

namespace tarn::reduce::cpu {
namespace {

using elementwise::cpu::conversion;

Fold first_fold_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return Fold::product;
    case Reduction::nansum: return Fold::sum_of_numbers;
    case Reduction::nanprod: return Fold::product_of_numbers;
    case Reduction::l1: return Fold::sum_of_magnitudes;
    case Reduction::l2:
    case Reduction::sum_square: return Fold::sum_of_squares;
    case Reduction::max:
    case Reduction::argmax:
    case Reduction::logsumexp: return Fold::max;
    case Reduction::min:
    case Reduction::argmin: return Fold::min;
    default: return Fold::sum;
  }
}

Fold later_fold_of(Fold first) {
  if (first == Fold::max || first == Fold::min) return first;
  return first == Fold::product || first == Fold::product_of_numbers ? Fold::product : Fold::sum;
}

Fold second_sweep_fold_of(const Plan& plan) {
  if (!finds_position(plan.reduction)) return Fold::sum;
  return plan.select_last_index ? Fold::max : Fold::min;
}

FoldKernel in_place_fold_of(const Plan& plan) {
  const DType input = plan.dtypes[big];
  const bool suits = input == plan.accumulator || plan.accumulator == DType::float32;
  return plan.operands == 1 && suits ? fold_kernel(first_fold_of(plan.reduction), input) : nullptr;
}

/// Rows must stay in the first cache if they are converted, swept twice or added to others. A tile
/// is small enough that no lane adds up more than a few hundred values in a row.
TileLimits limits_for(const Plan& plan, std::int64_t element_bytes) {
  const bool sweeps_twice =
      plan.reduction == Reduction::logsumexp || finds_position(plan.reduction);
  const bool in_place = in_place_fold_of(plan) != nullptr && !sweeps_twice;
  return {.widest = (in_place ? 32 << 10 : 8 << 10) / element_bytes,
          .capacity = (64 << 10) / element_bytes,
          .least_height = 32,
          .preferred_height = sweeps_twice ? 32 : 4,
          .alignment = slack_bytes / element_bytes};
}

/// This depends on the shapes alone, so the order of the additions is the same for any threads.
std::int64_t chunks_for(const Tiling& tiling, std::int64_t bytes) {
  constexpr std::int64_t enough_units = 32;
  constexpr std::int64_t unit_bytes = 256 << 10;
  if (threads_for(bytes, 2) == 1) return 1;
  const std::int64_t units = std::clamp<std::int64_t>(bytes / unit_bytes, 2, enough_units);
  // Threads come in even numbers.
  const bool is_lopsided = tiling.tasks < enough_units / 2 && tiling.tasks % 2 == 1;
  const auto wanted = std::bit_floor<std::uint64_t>(ceil_div(units, tiling.tasks));
  return std::min(std::max<std::int64_t>(wanted, is_lopsided ? 2 : 1), tiling.tiles);
}

std::int64_t size_of_array(const Plan& plan, int array) {
  std::int64_t size = 1;
  for (const Axis& axis : plan.axes) size *= axis.strides[array] == 0 ? 1 : axis.size;
  return size;
}

}  // namespace

Pass::Pass(Plan whole, bool may_split)
    : plan(std::move(whole)),
      element_bytes(static_cast<std::int64_t>(size_of(plan.accumulator))),
      result_bytes(static_cast<std::int64_t>(size_of(plan.result_dtype))),
      in_place_fold(in_place_fold_of(plan)),
      tiling(plan, limits_for(plan, element_bytes)),
      chunks(may_split ? chunks_for(tiling, bytes()) : 1),
      rows(row_kernels(plan.accumulator)),
      first_fold(fold_kernel(first_fold_of(plan.reduction), plan.accumulator)),
      later_fold(fold_kernel(later_fold_of(first_fold_of(plan.reduction)), plan.accumulator)),
      second_sweep_fold(fold_kernel(second_sweep_fold_of(plan), plan.accumulator)),
      add(fold_kernel(Fold::sum, plan.accumulator)),
      load_result(conversion(plan.result_dtype, plan.accumulator)),
      store_result(conversion(plan.accumulator, plan.result_dtype)) {
  if (tiling.rows_are_adjacent()) {
    const std::int64_t widest = limits_for(plan, element_bytes).widest;
    piece_rows = std::min(widest / tiling.width(), tiling.height);
  }
  buffer_bytes = round_up(piece_rows * tiling.width() * element_bytes + slack_bytes, slack_bytes);
  const auto levels = std::bit_width<std::uint64_t>(ceil_div(tiling.tiles, chunks)) + 1;
  worker_bytes = (sums + static_cast<std::int64_t>(levels)) * buffer_bytes;

  for (const Array array : {big, lhs, rhs, result, position}) {
    const bool is_used = array < plan.operands || array == result ||
                         (array == position && finds_position(plan.reduction));
    if (is_used) spreads[array] = {tiling.folds_to(array), tiling.group_size_in(array)};
  }
  for (int i = 0; i < plan.operands; ++i) {
    operand_bytes[i] = static_cast<std::int64_t>(size_of(plan.dtypes[i]));
    loads[i] = conversion(plan.dtypes[i], plan.accumulator);
    readable[i] = size_of_array(plan, i) - slack_bytes / element_bytes;
  }
  if (plan.operands > 1) outer = elementwise::cpu::row_kernel(plan.outer, plan.accumulator);
  if (plan.operands > 2) inner = elementwise::cpu::row_kernel(plan.inner, plan.accumulator);
}

void Pass::store(const void* values, void* output, std::int64_t count, void* buffer) const {
  if (plan.request == Request::add) {
    load_result(output, buffer, count);
    add({.from = values, .to = buffer, .shape = {.width = count}, .resumes = true});
    values = buffer;
  }
  store_result(values, output, count);
}

}  // namespace tarn::reduce::cpu
