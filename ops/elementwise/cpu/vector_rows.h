#pragma once

// The microkernels that are written with Highway, for the active instruction set.

#include <cstdint>
#include <utility>

#include "ops/elementwise/cpu/rows.h"

namespace tarn::elementwise::cpu {

/// No instruction set has more floats in a vector.
inline constexpr int most_lanes = 16;

/// For elements too far apart for one window: where two windows start that hold them all, as they
/// do if a vector has the end of one row and the start of the next. Negative if there are none.
struct WindowPair {
  std::int32_t lower = -1;
  std::int32_t upper = -1;
};

/// Gathers `count` floats, rounded up to whole vectors. Each vector picks its lanes from the one
/// that starts at its entry of `windows`. Where that is -1, its picks are offsets in `from`, and it
/// has the next of `pairs`.
using Spread = void (*)(const float* from, const std::int32_t* picks, const std::int32_t* windows,
                        const WindowPair* pairs, float* to, std::int64_t count);

struct VectorRows {
  std::int64_t target;
  int lanes;
  RowKernel (*float_kernel)(Function);
  /// A kernel for one row whose inputs all have `vectors`. Gives null for a function that costs
  /// more than writing those vectors out would.
  RowKernel (*indexed_kernel)(Function);
  /// Gives null for a pair that has no vector form.
  Conversion (*conversion)(DType from, DType to);
  Spread spread;
};

const VectorRows& vector_rows();

template <int... Operand>
using Operands = std::integer_sequence<int, Operand...>;

/// What `instantiate(Is<op>{}, Operands<0, ...>{})` gives for a function.
template <class Instantiate>
RowKernel pick_kernel(Function function, const Instantiate& instantiate) {
  RowKernel kernel = nullptr;
  const auto pick = [&]<auto Op>(Is<Op> op) {
    kernel = instantiate(op, std::make_integer_sequence<int, operands_of<decltype(Op)>>());
  };
  std::visit([&]<class Family>(Family op) { visit_op<last_of(Family{})>(op, pick); }, function);
  return kernel;
}

}  // namespace tarn::elementwise::cpu
