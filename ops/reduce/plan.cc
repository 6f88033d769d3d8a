#include "ops/reduce/plan.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <limits>

namespace tarn::reduce {
namespace {

using ArraySet = std::bitset<array_count>;

/// Shapes line up at their last axes, and are 1 before their first.
std::int64_t size_from_end(const Dims& shape, int back) {
  return back < shape.size() ? shape[shape.size() - 1 - back] : 1;
}

/// Builds the axes from the innermost outwards.
class Collapser {
 public:
  void add(std::int64_t size, ArraySet varying) {
    if (size == 1) return;
    varying[position] = !varying[result];
    if (varying != last_varying_) {
      Axis& axis = axes_.emplace_back();
      for (int array = 0; array < array_count; ++array) {
        axis.strides[array] = varying[array] ? sizes_[array] : 0;
      }
    }
    axes_.back().size *= size;
    for (int array = 0; array < array_count; ++array) sizes_[array] *= varying[array] ? size : 1;
    last_varying_ = varying;
  }

  void move_into(Plan& plan) {
    plan.results = sizes_[result];
    plan.count = plan.divisor = sizes_[position];
    std::ranges::reverse(axes_);
    plan.axes = std::move(axes_);
  }

 private:
  std::vector<Axis> axes_;
  Offsets sizes_{1, 1, 1, 1, 1};
  ArraySet last_varying_;
};

Collapser collapse(std::span<const TensorType> operands, const Dims& target) {
  int rank = 0;
  for (const TensorType& operand : operands) rank = std::max(rank, operand.shape.size());
  Collapser collapser;
  Dims space;
  for (int back = 0; back < rank; ++back) {
    ArraySet varying;
    varying[result] = size_from_end(target, back) != 1;
    space.push_back(1);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      varying[i] = size_from_end(operands[i].shape, back) != 1;
      if (varying[i]) space.back() = size_from_end(operands[i].shape, back);
    }
    // Operands that each fit in memory can still broadcast to more than can be counted.
    space.product();
    collapser.add(space.back(), varying);
  }
  return collapser;
}

DType accumulator_for(const Plan& plan) {
  const DType input = plan.dtypes[big];
  // The sum behind a mean of 64-bit integers may not fit in 64 bits, though the mean does.
  const bool may_wrap = plan.reduction == Reduction::mean && size_of(input) == 8 && plan.count > 1;
  const bool needs_floating = may_wrap || plan.reduction == Reduction::l2 ||
                              plan.reduction == Reduction::logsumexp ||
                              (is_floating(plan.result_dtype) && !finds_position(plan.reduction));
  if (!is_floating(input) && !needs_floating) {
    return input == DType::uint64 ? DType::uint64 : DType::int64;
  }
  const auto fits_float = [](DType dtype) { return is_floating(dtype) && dtype != DType::float64; };
  // Positions are compared as accumulators, so each must be exact.
  const bool results_fit =
      finds_position(plan.reduction) ? plan.count <= 1 << 24 : fits_float(plan.result_dtype);
  return fits_float(input) && results_fit ? DType::float32 : DType::float64;
}

std::uint64_t bytes_of(double value, DType accumulator) {
  if (accumulator == DType::float64) return std::bit_cast<std::uint64_t>(value);
  if (accumulator != DType::float32) return static_cast<std::uint64_t>(value);
  return std::bit_cast<std::uint64_t>(std::array{static_cast<float>(value), 0.0F});
}

std::uint64_t integer_limit(DType dtype, bool greatest) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, int>>;
    return static_cast<std::uint64_t>(greatest ? Limits::max() : Limits::lowest());
  });
}

/// The reduction that finishes another one from the results of its chunks.
Reduction finishing(Reduction reduction) {
  switch (reduction) {
    case Reduction::nansum:
    case Reduction::l1:
    case Reduction::sum_square: return Reduction::sum;
    case Reduction::nanprod: return Reduction::prod;
    default: return reduction;
  }
}

}  // namespace

std::uint64_t Plan::empty_result() const {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (reduction) {
    case Reduction::prod:
    case Reduction::nanprod: return bytes_of(1, accumulator);
    case Reduction::max:
    case Reduction::min:
    case Reduction::logsumexp:
      return is_floating(accumulator) ? bytes_of(seeks_least() ? infinity : -infinity, accumulator)
                                      : integer_limit(dtypes[big], seeks_least());
    default: return 0;
  }
}

Plan make_plan(Reduction reduction, std::span<const TensorType> operands, const Dims& target,
               DType result_dtype, Request request) {
  Plan plan{.reduction = reduction,
            .operands = static_cast<int>(operands.size()),
            .result_dtype = result_dtype,
            .request = request};
  std::ranges::transform(operands, plan.dtypes.begin(), &TensorType::dtype);
  collapse(operands, target).move_into(plan);
  plan.accumulator = accumulator_for(plan);
  if (plan.count == 0) {
    plan.axes = {{0, {plan.results, 0, 0, 0, 1}}, {plan.results, {1, 0, 0, 1, 0}}};
  }
  return plan;
}

Plan plan_middle_axis(Reduction reduction, std::int64_t outer, std::int64_t count,
                      std::int64_t inner, DType dtype, Request request) {
  const TensorType input{{outer, count, inner}, dtype};
  return make_plan(reduction, {&input, 1}, {outer, 1, inner}, dtype, request);
}

Plan plan_over_chunks(const Plan& whole, std::int64_t chunks) {
  Plan plan = plan_middle_axis(finishing(whole.reduction), 1, chunks, whole.results,
                               whole.accumulator, whole.request);
  plan.accumulator = whole.accumulator;
  plan.divisor = whole.divisor;
  plan.result_dtype = whole.result_dtype;
  plan.select_last_index = whole.select_last_index;
  return plan;
}

}  // namespace tarn::reduce
