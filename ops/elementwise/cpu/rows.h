#pragma once

// The microkernels of element-wise work, which see only pointers, strides and counts. The getters
// pick for the active instruction set, so call them in the prepare phase.

#include <array>
#include <cstdint>

#include "ops/elementwise/formula.h"
#include "tarn/core/dtype.h"

namespace tarn::elementwise::cpu {

struct RowInput {
  const void* data = nullptr;
  /// Whether one element stands for a whole row.
  bool repeats = false;
  /// In elements.
  std::int64_t row_stride = 0;
  /// Added to `row_stride` after the last row of a plane.
  std::int64_t plane_skip = 0;
  /// Only for indexed kernels: where each of the row's vectors starts in `data`.
  const std::int32_t* vectors = nullptr;
  /// If not null, which lane of its vector each element of the row is.
  const std::int32_t* picks = nullptr;
};

/// A matrix of work, with all elements of the compute type.
struct Rows {
  std::array<RowInput, max_operands> inputs{};
  /// Dense. It may be the same memory as a dense input.
  void* output = nullptr;
  std::int64_t columns = 0;
  std::int64_t rows = 1;
  /// A count of rows, of which `rows` is a multiple.
  std::int64_t rows_in_plane = 1;
  Coefficients<double> coefficients{};
};

using RowKernel = void (*)(const Rows&);

/// `compute` is a type that `compute_type` gives, and one on which the function is defined.
RowKernel row_kernel(Function function, DType compute);

/// Converts by the rules of `cast`. The two ranges must not overlap.
using Conversion = void (*)(const void* from, void* to, std::int64_t count);

/// At least one of the types is a compute type: float32, float64, int64 or uint64.
Conversion conversion(DType from, DType to);

}  // namespace tarn::elementwise::cpu
