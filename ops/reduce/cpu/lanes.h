#pragma once

// The vector kernels of the reduce engine, on accumulators in the first cache.
//
// None has a tail: each may read and write up to `slack_bytes` past the end of its arrays. The
// engine gives them its own buffers, and a tensor's memory only where that much of it follows.

#include <cstddef>
#include <cstdint>
#include <string>

#include "ops/reduce/tiling.h"

namespace tarn::reduce::cpu {

/// The widest vector.
inline constexpr std::int64_t slack_bytes = 64;

/// What is done to each element, and how two are combined.
enum class Fold : std::uint8_t {
  sum,
  sum_of_magnitudes,
  sum_of_squares,
  sum_of_numbers,
  product,
  product_of_numbers,
  max,
  min,
};

struct Folding {
  const void* from = nullptr;
  void* to = nullptr;
  FoldShape shape{};
  /// From one of the `count` rows to the next. It is `width`, unless there is only one group.
  std::int64_t stride = shape.width;
  /// Combines the result with what `to` holds. There must be only one group.
  bool resumes = false;
};

using FoldKernel = void (*)(const Folding&);

/// There is one for each type of accumulator. Those that fold other elements, which are the sums
/// and maxima of halves, give float32. The rest are null.
FoldKernel fold_kernel(Fold fold, DType elements);

/// Kernels on `count` elements, where `to` may be `from`. Those from `scale` on are null for
/// integers.
struct RowKernels {
  /// The inverse of a fold: [groups, width] becomes [groups, count, width].
  void (*repeat)(const void* from, void* to, const FoldShape& shape);
  /// 0, 1, 2 and so on.
  void (*enumerate)(void* to, std::int64_t count);
  /// Integers are rounded toward zero, and give 0 for a divisor of 0.
  void (*divide)(const void* from, void* to, std::int64_t count, std::int64_t divisor);
  /// `first + positions[i]` where `from[i]` is `sought[i]` or NaN, and `otherwise` elsewhere.
  void (*locate)(const void* from, const void* sought, const void* positions, void* to,
                 std::int64_t count, std::int64_t first, std::int64_t otherwise);
  /// `table[from[i] * stride + i]`.
  void (*look_up)(const void* from, const void* table, void* to, std::int64_t count,
                  std::int64_t stride);

  void (*scale)(const void* from, void* to, std::int64_t count, double factor) = nullptr;
  /// Takes square roots, and tells whether all are from `least` up to, but not including, inf.
  /// NaN counts as in range.
  bool (*root)(const void* from, void* to, std::int64_t count, double least) = nullptr;
  /// Copies, with 0 in place of an infinity.
  void (*finite_or_zero)(const void* from, void* to, std::int64_t count) = nullptr;
  /// `exp(from[i] - shift[i])`.
  void (*shifted_exp)(const void* from, const void* shift, void* to, std::int64_t count) = nullptr;
  /// `log(from[i]) + shift[i]`.
  void (*shifted_log)(const void* from, const void* shift, void* to, std::int64_t count) = nullptr;
};

RowKernels row_kernels(DType accumulator);

/// The instruction set of the kernels that the functions above now give.
std::string lanes_name();

}  // namespace tarn::reduce::cpu
