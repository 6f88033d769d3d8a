#pragma once

// What a reduction computes, with its shapes collapsed. The kernels of every device read this.

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "tarn/core/request.h"
#include "tarn/core/tensor.h"
#include "tarn/ops/reduce_options.h"

namespace tarn {

struct KernelSpec;

namespace reduce {

/// All that is indexed by the axes. The first three are the kernel's inputs, of which only the
/// fused reduce has more than `big`. A `position` counts along the reduced axes alone.
enum Array : std::uint8_t { big, lhs, rhs, result, position };
inline constexpr int most_operands = 3;
inline constexpr int array_count = 5;

/// One distance for each Array, in elements.
using Offsets = std::array<std::int64_t, array_count>;

struct Axis {
  std::int64_t size = 1;
  /// 0 for an array that is the same all along the axis.
  Offsets strides{};

  bool is_reduced() const { return strides[result] == 0; }
};

constexpr bool finds_position(Reduction reduction) {
  return reduction == Reduction::argmax || reduction == Reduction::argmin;
}

struct Plan {
  Reduction reduction = Reduction::sum;
  /// Outermost first. None has size 1, and no two neighbours could be one.
  std::vector<Axis> axes{};
  std::int64_t results = 1;
  /// How many elements go into each result.
  std::int64_t count = 1;
  /// What `mean` divides by. It starts as `count`.
  std::int64_t divisor = 1;

  int operands = 1;
  std::array<DType, most_operands> dtypes{};
  /// With two operands the elements are `outer(big, lhs)`, with three `outer(big, inner(lhs,
  /// rhs))`.
  BinaryOp outer{};
  BinaryOp inner{};

  /// The type to compute in: float32, float64, int64 or uint64.
  DType accumulator = DType::float32;
  DType result_dtype = DType::float32;
  Request request = Request::write;
  bool select_last_index = false;

  bool seeks_least() const { return reduction == Reduction::min || reduction == Reduction::argmin; }
  /// What an empty set reduces to, before `mean` divides it, as the bytes of an accumulator.
  std::uint64_t empty_result() const;
};

/// Reduces what the operands broadcast to, down to `target`, which broadcasts to that as well.
Plan make_plan(Reduction reduction, std::span<const TensorType> operands, const Dims& target,
               DType result_dtype, Request request);

/// Reduces [outer, count, inner] to [outer, inner], as global pooling does.
Plan plan_middle_axis(Reduction reduction, std::int64_t outer, std::int64_t count,
                      std::int64_t inner, DType dtype, Request request);

/// Finishes a reduction that was cut into chunks, from [chunks, results] of accumulators. Those are
/// the chunks' own results, but sums for `mean`, and the extremes for `argmax` and `argmin`.
Plan plan_over_chunks(const Plan& whole, std::int64_t chunks);

/// Set by the operators that run on the reduce engine. A back end gives its kernel to all of them.
struct FReducePlan {
  using Value = std::function<Plan(const KernelSpec&)>;
};

}  // namespace reduce
}  // namespace tarn
