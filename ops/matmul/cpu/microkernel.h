#pragma once

// The float32 product that matmul, convolution and their gradients are all made of. It sees only
// pointers, steps and counts, all in elements, and runs on the calling thread.

#include <cstdint>
#include <span>

#include "core/arithmetic.h"
#include "ops/matmul/cpu/epilogue.h"

namespace tarn::cpu {

/// Read one element at a time, so any steps will do.
struct LeftOperand {
  const float* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t depth_step = 1;
  /// Where each row starts, in place of `row_step`.
  const std::int64_t* row_offsets = nullptr;
};

/// Read in whole vectors, so each row must be readable up to a multiple of `lanes` columns. Its
/// columns come in panels of `panel_width`: a row-major matrix has a `panel_step` of just that.
struct RightOperand {
  const float* data = nullptr;
  std::int64_t depth_step = 0;
  std::int64_t panel_step = 0;
};

struct Destination {
  float* data = nullptr;
  std::int64_t row_step = 0;
  /// Where each row starts, in place of `row_step`.
  const std::int64_t* row_offsets = nullptr;
  /// Whether it is memory that this thread wrote a moment ago. Any other is prefetched.
  bool is_cached = false;
};

/// Where one stretch of the depth starts in each operand, such as one tap of a convolution.
struct Segment {
  std::int64_t a = 0;
  std::int64_t b = 0;
};

/// c = epilogue(a * b), or epilogue(c + a * b). Each result is summed in order of depth, so its
/// bits do not depend on how rows and columns are divided among calls.
struct Product {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// Of each segment.
  std::int64_t depth = 0;
  LeftOperand a{};
  RightOperand b{};
  Destination c{};
  /// Empty stands for one, at the start of both operands.
  std::span<const Segment> segments{};
  bool accumulates = false;
  Epilogue epilogue{};
  /// What the caller reads next. It is prefetched bit by bit, while the product is computed.
  std::span<const float> upcoming{};
};

/// A matrix to copy. It is quickest if one of the steps is 1.
struct StridedMatrix {
  const float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_step = columns;
  std::int64_t column_step = 1;
};

/// The kernels of one instruction set.
struct Microkernel {
  /// How many rows are in registers at once.
  static constexpr std::int64_t block_rows = 6;

  std::int64_t target;
  std::int64_t lanes;
  std::int64_t panel_width;
  /// Takes one panel of `b` at a time through all rows, so `a` should fit the L2 cache. If `b` is
  /// packed, it meanwhile prefetches the panel that follows in memory.
  void (*multiply)(const Product&);
  /// Gives it a column step of 1.
  void (*copy)(const StridedMatrix& from, float* to, std::int64_t row_step);
  /// Copies `relu(from * scale + shift)`, with a scale and a shift for each column. `from` has a
  /// column step of 1.
  void (*copy_rectified)(const StridedMatrix& from, const float* scale, const float* shift,
                         float* to, std::int64_t row_step);
  /// Writes `packed_size` elements: dense panels, the last one filled up with zeros.
  void (*pack)(const StridedMatrix& b, float* to);
  /// The same product for a `b` that lies transposed, with its columns `column_step` apart. `a` has
  /// a depth step of 1, and there are no offsets or segments. It is for very few rows.
  void (*multiply_transposed)(const Product&, std::int64_t column_step);

  std::int64_t packed_size(std::int64_t depth, std::int64_t columns) const {
    return depth * round_up(columns, panel_width);
  }
  RightOperand packed(const float* data, std::int64_t depth) const {
    return {data, panel_width, depth * panel_width};
  }
};

/// For the active instruction set, so call it in the prepare phase.
const Microkernel& microkernel();

}  // namespace tarn::cpu
