#pragma once

// The device-neutral plan of an element-wise operator: shapes collapsed into a few axes.

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ops/elementwise/formula.h"
#include "tarn/graph/kernel.h"

namespace tarn::elementwise {

/// One value for each operand.
template <class T>
using PerOperand = std::array<T, max_operands>;

/// Neighbouring axes of the output along which the same operands repeat.
struct Axis {
  std::int64_t size = 1;
  /// In elements, and 0 for an operand that repeats.
  PerOperand<std::int64_t> strides{};
};

/// The lanes past the logical size in one blocked axis. With the tensor seen as
/// [groups, rows, columns] bytes, they are those from `first_row` and `first_column` on.
struct Tail {
  std::int64_t groups;
  std::int64_t rows;
  std::int64_t first_row;
  std::int64_t columns;
  std::int64_t first_column;
};

struct Plan {
  /// The operands are the first of `types`, as many as the function takes.
  Plan(const Formula& what, std::span<const TensorType> types, const TensorType& result,
       Request request);
  Plan(const Formula& what, const KernelSpec& spec)
      : Plan(what, spec.inputs, spec.outputs[0], spec.requests[0]) {}

  /// Whether the operands and the output all have this type.
  bool is_all(DType dtype) const;

  Formula formula;
  int operand_count;
  PerOperand<DType> dtypes{};
  PerOperand<std::int64_t> operand_sizes{};
  /// The bytes of an operand for which a call has no pointer.
  std::uint64_t constant = 0;
  /// Operands are converted to this type, and results from it. It starts as the last operand's.
  DType compute;
  DType output;
  bool accumulates;
  std::int64_t size;

  /// The innermost first. There is at least one.
  std::array<Axis, max_rank> axes{};
  int rank = 0;
  /// To be zeroed afterwards, so that any function can run on a blocked layout.
  std::vector<Tail> tails;
};

/// The attribute table from which each device makes its kernel for an element-wise operator.
struct FPlan {
  using Value = std::function<Plan(const KernelSpec&)>;
};

/// A split of the output into contiguous tiles. Each has all of the axes below `axis`, and up to
/// `steps` positions of that one.
struct Tiling {
  Tiling(const Plan& plan, std::int64_t most_elements, int last_axis = max_rank);

  int axis = 0;
  /// The number of elements at one position of `axis`.
  std::int64_t inner = 1;
  std::int64_t steps = 1;
  std::int64_t count = 1;
};

/// Walks over tiles in order, without dividing.
class Tile {
 public:
  Tile(const Plan& plan, const Tiling& tiling, std::int64_t index);

  /// Where the tile starts in the output.
  std::int64_t start() const { return start_; }
  /// Where it starts in an operand.
  std::int64_t offset(int operand) const { return offsets_[operand]; }
  std::int64_t steps() const {
    return min_of(tiling_.steps, plan_.axes[tiling_.axis].size - position_[tiling_.axis]);
  }
  std::int64_t size() const { return steps() * tiling_.inner; }

  void next() {
    int axis = tiling_.axis;
    start_ += size();
    move(axis, steps());
    while (position_[axis] == plan_.axes[axis].size && axis + 1 < plan_.rank) {
      move(axis, -position_[axis]);
      move(++axis, 1);
    }
  }

 private:
  void move(int axis, std::int64_t distance) {
    position_[axis] += distance;
    for (int k = 0; k < max_operands; ++k) offsets_[k] += distance * plan_.axes[axis].strides[k];
  }

  const Plan& plan_;
  const Tiling& tiling_;
  std::array<std::int64_t, max_rank> position_{};
  PerOperand<std::int64_t> offsets_{};
  std::int64_t start_ = 0;
};

}  // namespace tarn::elementwise
