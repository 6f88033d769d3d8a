#pragma once

// A batched matrix product and its two gradients as one device-neutral form: c = sum of a * b.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tarn/core/shape.h"
#include "tarn/core/tensor.h"
#include "tarn/ops/matmul.h"

namespace tarn::matmul_plan {

/// "MatMul" takes (left, right). The two backward operators take (dy, left, right).
enum class Pass : std::uint8_t { forward, left_gradient, right_gradient };

/// In elements.
struct Offsets {
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t c = 0;
};

struct Loop {
  std::int64_t size = 1;
  Offsets step{};
};

/// Loops within each other, the innermost first.
struct LoopNest {
  std::int64_t count() const;
  /// `start`, moved to where the loops are after `index` steps.
  Offsets at(std::int64_t index, Offsets start = {}) const;

  std::vector<Loop> loops;
};

/// Each of the three matrices has a step of 1 along one axis, and `c` along its columns.
struct Plan {
  DType dtype = DType::float32;
  /// Which of the kernel's inputs they are.
  std::size_t a_input = 0;
  std::size_t b_input = 1;
  Loop rows{};
  Loop columns{};
  Loop depth{};
  /// Each step gives another `c`.
  LoopNest batches{};
  /// Each step adds to the same `c`: the gradient of an operand that was broadcast.
  LoopNest terms{};

  /// The same memory, as c' = b' * a'.
  Plan transposed() const;
};

/// Checks the operands, and gives the product's shape as far as theirs are known.
Shape output_shape(const MatMulOptions& options, const Shape& left, const Shape& right);

/// For inputs that inference has accepted, and an output that has elements.
Plan make_plan(Pass pass, const MatMulOptions& options, std::span<const TensorType> inputs);

}  // namespace tarn::matmul_plan
