#pragma once

// The Highway loops of the normalisations, which see only pointers, strides and counts.

#include <cstdint>

#include "tarn/core/dtype.h"

namespace tarn::norms::cpu {

/// Arrays of terms and totals have room for a multiple of this, so they are read in whole vectors.
inline constexpr std::int64_t most_lanes = 16;

/// A matrix of elements, with terms and totals for each row or for each column.
struct Block {
  const void* x = nullptr;
  /// dy, or a residual, or null.
  const void* other = nullptr;
  /// It may be the same memory as `x` or `other`.
  void* result = nullptr;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  /// From one row to the next, in elements.
  std::int64_t stride = 0;

  /// The block's first entry in a TermTable, and that table's length.
  const void* terms = nullptr;
  std::int64_t term_stride = 0;
  /// The totals that a kernel adds its Sums to.
  double* firsts = nullptr;
  double* seconds = nullptr;

  /// Only for a layer norm: one element for each column.
  const void* scale = nullptr;
  const void* bias = nullptr;
  bool relu = false;
  bool adds = false;
};

using Microkernel = void (*)(const Block&);

struct Passes {
  Microkernel forward_sums;
  Microkernel forward;
  Microkernel backward_sums;
  Microkernel backward;
};

struct Microkernels {
  std::int64_t target;
  Passes by_row;
  Passes by_column;
  /// A layer norm's. They go by row.
  Passes layer;
  /// With terms for each row, adds the gradients of its bias and scale to totals for each column.
  Microkernel layer_parameter_sums;
};

/// Those of the active instruction set.
const Microkernels& microkernels(DType dtype);

}  // namespace tarn::norms::cpu
