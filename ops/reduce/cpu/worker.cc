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

void Worker::run(std::int64_t first_unit, std::int64_t end_unit) {
  // Results go straight to the output if their slack falls on those that this worker makes next.
  std::int64_t writable = 0;
  if (pass_.chunks == 1 && pass_.stores_as_is()) {
    writable =
        end_unit == pass_.units() ? pass_.plan.results : Unit(pass_, end_unit).offsets[result];
    writable -= slack_bytes / pass_.element_bytes;
  }
  for (std::int64_t index = first_unit; index < end_unit; ++index) {
    const Unit unit(pass_, index);
    const bool has_room = unit.offsets[result] + unit.results <= writable;
    void* const to = has_room ? output_of(unit) : source_.buffer(finished);
    const void* const values = reduce(unit, to);
    pass_.chunks > 1 ? keep_for_next_pass(unit, values) : finish(unit, values, to);
  }
}

void* Worker::sweep(const Unit& unit, const Sweep& how, void* to) {
  return Sweeper(pass_, source_, unit, how).run(to);
}

void* Worker::first_sweep(const Unit& unit, void* to) {
  return sweep(unit, {pass_.first_fold, pass_.later_fold}, to);
}

const void* Worker::reduce(const Unit& unit, void* to) {
  const Plan& plan = pass_.plan;
  if (plan.count == 0) return fill_with_empty_result(unit, to);
  if (plan.reduction == Reduction::l2) return norm(unit, to);
  if (plan.reduction == Reduction::logsumexp) return logsumexp(unit, to);
  if (finds_position(plan.reduction)) return position_of_extreme(unit, to);
  if (plan.count > 1 || pass_.first_fold != pass_.later_fold) return first_sweep(unit, to);
  // The gradient of a broadcast often turns out to reduce nothing.
  return source_.elements({unit.offsets, unit.groups}, to);
}

void* Worker::fill_with_empty_result(const Unit& unit, void* to) {
  const std::uint64_t value = pass_.plan.empty_result();
  std::memcpy(source_.buffer(spare), &value, sizeof value);
  pass_.rows.repeat(source_.buffer(spare), to, {.count = unit.results});
  return to;
}

void* Worker::norm(const Unit& unit, void* to) {
  const DType accumulator = pass_.plan.accumulator;
  if (pass_.rows.root(first_sweep(unit, to), to, unit.results, norm_range(accumulator).least)) {
    return to;
  }
  if (accumulator == DType::float32) {
    rescue_norms(unit, std::span(static_cast<float*>(to), unit.results));
  } else {
    rescue_norms(unit, std::span(static_cast<double*>(to), unit.results));
  }
  return to;
}

/// Blue's method, but by sweeps, so that ordinary values pay nothing for it.
template <class T>
void Worker::rescue_norms(const Unit& unit, std::span<T> norms) {
  const auto rescue = [&](double factor, const auto& is_lost) {
    if (std::ranges::none_of(norms, is_lost)) return;
    const Sweep scaled{pass_.first_fold, pass_.later_fold, Sweep::Step::scale, factor};
    const auto* const squares = static_cast<T*>(sweep(unit, scaled, source_.buffer(reference)));
    for (std::size_t i = 0; i < norms.size(); ++i) {
      if (is_lost(norms[i])) norms[i] = std::sqrt(squares[i]) * static_cast<T>(1 / factor);
    }
  };
  const NormRange range = norm_range(dtype_of<T>);
  rescue(range.factor, [least = range.least](T value) { return value < least; });
  rescue(1 / range.factor, [](T value) { return std::isinf(value); });
}

void* Worker::logsumexp(const Unit& unit, void* to) {
  void* const shifts = first_sweep(unit, source_.new_references());
  pass_.rows.finite_or_zero(shifts, shifts, unit.results);
  sweep(unit, {.first_fold = pass_.second_sweep_fold, .step = Sweep::Step::shifted_exp}, to);
  pass_.rows.shifted_log(to, shifts, to, unit.results);
  return to;
}

void* Worker::position_of_extreme(const Unit& unit, void* to) {
  first_sweep(unit, source_.new_references());
  return sweep(unit, {.first_fold = pass_.second_sweep_fold, .step = Sweep::Step::locate}, to);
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

void Worker::finish(const Unit& unit, const void* values, void* to) const {
  const Plan& plan = pass_.plan;
  if (plan.reduction == Reduction::mean) {
    pass_.rows.divide(values, to, unit.results, plan.divisor);
    values = to;
  } else if (memory_.chunk_positions != nullptr) {
    const auto* const table = static_cast<const std::byte*>(memory_.chunk_positions);
    pass_.rows.look_up(values, table + unit.offsets[result] * pass_.element_bytes, to, unit.results,
                       plan.results);
  }
  void* const output = output_of(unit);
  if (values != output) pass_.store(values, output, unit.results, source_.buffer(spare));
}

}  // namespace tarn::reduce::cpu
