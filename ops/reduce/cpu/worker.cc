#include "ops/reduce/cpu/worker.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tarn::reduce::cpu {
namespace {

/// Norms from `least` up lose nothing to squares that underflow. Times `factor`, the elements of a
/// smaller one have normal squares, and divided by it, those of any other have finite ones.
struct NormRange {
  double least;
  double factor;
};

NormRange norm_range(DType accumulator) {
  return accumulator == DType::float32 ? NormRange{0x1p-45, 0x1p100} : NormRange{0x1p-480, 0x1p600};
}

}  // namespace

void Worker::run(const Unit& unit) {
  const void* const values = reduce(unit);
  if (pass_.chunks > 1) return keep_for_next_pass(unit, values);
  finish(unit, values);
}

const void* Worker::sweep(const Unit& unit, const Sweep& how) {
  return Sweeper(pass_, source_, unit, how).run();
}

const void* Worker::first_sweep(const Unit& unit) {
  return sweep(unit, {pass_.first_fold, pass_.later_fold});
}

const void* Worker::reduce(const Unit& unit) {
  const Plan& plan = pass_.plan;
  if (plan.count == 0) return fill_with_empty_result(unit);
  if (plan.reduction == Reduction::l2) return norm(unit);
  if (plan.reduction == Reduction::logsumexp) return logsumexp(unit);
  if (finds_position(plan.reduction)) return position_of_extreme(unit);
  if (plan.count > 1 || pass_.first_fold != pass_.later_fold) return first_sweep(unit);

  // The gradient of a broadcast often turns out to reduce nothing.
  const bool is_final = pass_.stores_as_is() && plan.reduction != Reduction::mean;
  return source_.elements({unit.offsets, unit.groups},
                          is_final ? output_of(unit) : source_.buffer(produced));
}

const void* Worker::fill_with_empty_result(const Unit& unit) {
  const std::uint64_t value = pass_.plan.empty_result();
  std::memcpy(source_.buffer(spare), &value, sizeof value);
  pass_.rows.repeat(source_.buffer(spare), source_.buffer(sums), {.count = unit.results});
  return source_.buffer(sums);
}

const void* Worker::norm(const Unit& unit) {
  const DType accumulator = pass_.plan.accumulator;
  void* const norms = source_.buffer(reference);
  if (!pass_.rows.root(first_sweep(unit), norms, unit.results, norm_range(accumulator).least)) {
    accumulator == DType::float32 ? rescue_norms<float>(unit) : rescue_norms<double>(unit);
  }
  return norms;
}

/// Blue's method, but by sweeps, so that ordinary values pay nothing for it.
template <class T>
void Worker::rescue_norms(const Unit& unit) {
  const std::span norms(reinterpret_cast<T*>(source_.buffer(reference)), unit.results);
  const auto rescue = [&](double factor, const auto& is_lost) {
    if (std::ranges::none_of(norms, is_lost)) return;
    const auto* const squares = static_cast<const T*>(
        sweep(unit, {pass_.first_fold, pass_.later_fold, Sweep::Step::scale, factor}));
    for (std::size_t i = 0; i < norms.size(); ++i) {
      if (is_lost(norms[i])) norms[i] = std::sqrt(squares[i]) * static_cast<T>(1 / factor);
    }
  };
  const NormRange range = norm_range(dtype_of<T>);
  rescue(range.factor, [&](T value) { return value < range.least; });
  rescue(1 / range.factor, [](T value) { return std::isinf(value); });
}

const void* Worker::logsumexp(const Unit& unit) {
  void* const shifts = source_.buffer(reference);
  pass_.rows.finite_or_zero(first_sweep(unit), shifts, unit.results);
  source_.forget_references();
  const void* const total =
      sweep(unit, {.first_fold = pass_.second_sweep_fold, .step = Sweep::Step::shifted_exp});
  pass_.rows.shifted_log(total, shifts, shifts, unit.results);
  return shifts;
}

const void* Worker::position_of_extreme(const Unit& unit) {
  std::memcpy(source_.buffer(reference), first_sweep(unit), unit.results * pass_.element_bytes);
  source_.forget_references();
  return sweep(unit, {.first_fold = pass_.second_sweep_fold, .step = Sweep::Step::locate});
}

void Worker::keep_for_next_pass(const Unit& unit, const void* values) const {
  const auto keep = [&](void* plane, const void* from) {
    const std::int64_t offset = unit.chunk * pass_.plan.results + unit.offsets[result];
    std::memcpy(static_cast<std::byte*>(plane) + offset * pass_.element_bytes, from,
                unit.results * pass_.element_bytes);
  };
  if (!finds_position(pass_.plan.reduction)) return keep(memory_.results, values);
  keep(memory_.results, source_.buffer(reference));
  keep(memory_.chunk_positions, values);
}

void* Worker::output_of(const Unit& unit) const {
  return static_cast<std::byte*>(memory_.results) + unit.offsets[result] * pass_.result_bytes;
}

void Worker::finish(const Unit& unit, const void* values) const {
  const Plan& plan = pass_.plan;
  void* const output = output_of(unit);
  if (values == output) return;
  void* const changed = source_.buffer(finished);
  if (plan.reduction == Reduction::mean) {
    pass_.rows.divide(values, changed, unit.results, plan.divisor);
    values = changed;
  } else if (memory_.chunk_positions != nullptr) {
    const auto* const table = static_cast<const std::byte*>(memory_.chunk_positions);
    pass_.rows.look_up(values, table + unit.offsets[result] * pass_.element_bytes, changed,
                       unit.results, plan.results);
    values = changed;
  }
  pass_.store(values, output, unit.results, source_.buffer(spare));
}

}  // namespace tarn::reduce::cpu
