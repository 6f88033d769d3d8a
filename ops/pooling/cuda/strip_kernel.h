#pragma once

// The kernel for small windows. It uses no shared memory: the cache serves the taps that threads
// have in common, and a thread loads all rows of its strip before it waits for the first.

#include <cstddef>
#include <iterator>

#include "core/cuda/launch.h"
#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

/// The work of one thread.
template <class R, std::size_t ShapeIndex, bool IsPacked>
class Strip {
 public:
  __device__ __forceinline__ Strip(const StripPlan& plan, const R& rule, int thread)
      : plan_(plan), rule_(rule) {
    const Point point = point_in(plan.extents, thread);
    const int planes = planes_of_a_row * (is_upright ? 1 : targets);
    const int outer = min_of(point.along[group_axis] * planes, plan.last_outer);
    const unsigned column = point.along[column_axis] * (IsPacked ? strip_lanes : 1);
    source_base_ = outer * plan.source_plane + column;
    target_base_ = outer * plan.target_plane + column;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      cell_[i] = point.along[first_spatial + i];
      if (is_upright && i == height) continue;
      target_base_ += cell_[i] * plan.axes[i].target_stride;
      spans_[i] = sources_of(plan.axes[i], cell_[i]);
    }
    if (is_upright) place_upright();
  }

  __device__ __forceinline__ void run() const {
    State results[targets];
#pragma unroll
    for (int target = 0; target < targets; ++target) {
      // A window of nothing but -inf must still choose its first tap.
      const int first =
          is_upright ? max_of(first_row_ + target * shape().stride, 0) : spans_[height].begin;
      results[target] = start(digit(depth, spans_[depth].begin) + digit(height, first) +
                              digit(width, spans_[width].begin));
    }
#pragma unroll 1
    for (int d = spans_[depth].begin; d < spans_[depth].end; ++d) {
      if constexpr (is_upright && R::is_separable) {
        fold_rows_then_columns(d, results);
      } else if constexpr (is_upright) {
        fold_line(d, 0, results);
      } else {
#pragma unroll 1
        for (int h = spans_[height].begin; h < spans_[height].end; ++h) fold_line(d, h, results);
      }
    }
#pragma unroll
    for (int target = 0; target < targets; ++target) store(target, results[target]);
  }

 private:
  using State = typename R::State;
  using Real = typename R::Real;

  __host__ __device__ static constexpr StripShape shape() {
    constexpr StripShape chosen = strip_shapes[ShapeIndex];
    return chosen;
  }
  static constexpr int depth = 0, height = 1, width = 2;
  static constexpr bool is_forward = R::direction == Direction::forward;
  static constexpr bool is_upright = strip_shapes[ShapeIndex].is_upright();
  static constexpr int targets = strip_shapes[ShapeIndex].targets;
  static constexpr int rows = strip_shapes[ShapeIndex].rows();
  static constexpr int planes_of_a_row = IsPacked ? 1 : strip_lanes;

  __device__ __forceinline__ static Range<int> sources_of(const StripAxis& axis, int target) {
    const int kernel = axis.kernel.divisor();
    const int stride = axis.stride.divisor();
    if (is_forward) {
      const int origin = target * stride - axis.pad;
      return {max_of(origin, 0), min_of(origin + kernel, axis.sources)};
    }
    const int past = target + axis.pad + stride;
    return {axis.stride.quotient(max_of(past - kernel, 0)),
            min_of(axis.stride.quotient(past), axis.sources)};
  }

  /// Backward, a strip starts where a window does, which may be in the padding.
  __device__ __forceinline__ void place_upright() {
    const unsigned pad = plan_.axes[height].pad;
    const int first = cell_[height] * targets;
    const int stride = shape().stride;
    cell_[height] = is_forward ? first : first - pad % stride;
    first_row_ = is_forward ? first * stride - pad : (first + pad) / stride - shape().rows_above();
  }

  __device__ __forceinline__ bool exists(int row) const {
    return !is_upright || static_cast<unsigned>(first_row_ + row) <
                              static_cast<unsigned>(plan_.axes[height].sources);
  }

  /// The nearest row that exists, so that loading takes no branch.
  __device__ __forceinline__ int clamped(int row) const {
    return min_of(max_of(first_row_ + row, 0), plan_.axes[height].sources - 1);
  }

  /// `digit_of` an input cell, times its weight.
  __device__ __forceinline__ unsigned digit(int axis, int cell) const {
    if (!R::uses_digits) return 0;
    const StripAxis& along = plan_.axes[axis];
    if (is_upright && axis == height) {
      return static_cast<unsigned>(cell) % shape().kernel * along.digit_weight;
    }
    return along.kernel.divide(cell).remainder * along.digit_weight;
  }

  __device__ __forceinline__ State start(unsigned choice) const {
    if (!is_forward) return rule_.identity();
    return rule_.through(rule_.identity(), Digit<unsigned>{choice, 1});
  }

  __device__ __forceinline__ Real taps_of(int d, int h, int w) const {
    const auto along = [&](const StripAxis& axis, int output) {
      const int origin = output * axis.stride.divisor() - axis.pad;
      return min_of(origin + axis.kernel.divisor(), axis.counted_end) -
             max_of(origin, axis.counted_begin);
    };
    return along(plan_.axes[depth], d) * along(plan_.axes[height], h) * along(plan_.axes[width], w);
  }

  __device__ __forceinline__ static auto place_at(unsigned offset, unsigned plane) {
    if constexpr (IsPacked) {
      return Place<unsigned, strip_lanes>{offset};
    } else {
      return Spread<strip_lanes>{offset, plane};
    }
  }

  /// Calls `visit(row, source)` for each row at one tap. An upright strip takes an `h` of 0.
  template <class Visit>
  __device__ __forceinline__ void read_rows(int d, int h, int w, const Visit& visit) const {
    const StripAxis* const axes = plan_.axes;
    const unsigned tap = source_base_ + d * axes[depth].source_stride +
                         h * axes[height].source_stride + w * axes[width].source_stride;
    const auto place_of = [&](int row) {
      return place_at(tap + (is_upright ? clamped(row) * axes[height].source_stride
                                        : row * planes_of_a_row * plan_.source_plane),
                      plan_.source_plane);
    };
    decltype(rule_.load(place_of(0))) loaded[rows];
#pragma unroll
    for (int row = 0; row < rows; ++row) loaded[row] = rule_.load(place_of(row));
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const auto taps = [&] { return taps_of(d, is_upright ? clamped(row) : h, w); };
      visit(row, recast<State>(rule_.stage(loaded[row], place_of(row), taps)));
    }
  }

  /// Takes each source straight to the targets that it joins.
  __device__ __forceinline__ void fold_line(int d, int h, State (&results)[targets]) const {
#pragma unroll 1
    for (int w = spans_[width].begin; w < spans_[width].end; ++w) {
      read_rows(d, h, w, [&](int row, const State& source) {
#pragma unroll
        for (int target = 0; target < targets; ++target) {
          if (!shape().joins(target, row)) continue;
          if constexpr (R::is_separable) {
            const unsigned choice = digit(depth, d) + digit(height, h) + digit(width, w);
            rule_.merge(results[target], rule_.through(source, Digit<unsigned>{choice, 1}));
          } else {
            const unsigned choice = digit(depth, cell_[depth]) + digit(height, height_of(target)) +
                                    digit(width, cell_[width]);
            rule_.merge_if_chosen(results[target], source, choice, exists(row));
          }
        }
      });
    }
  }

  __device__ __forceinline__ void fold_rows_then_columns(int d, State (&results)[targets]) const {
    State of_row[rows];
#pragma unroll
    for (State& state : of_row) state = start(digit(width, spans_[width].begin));
#pragma unroll 1
    for (int w = spans_[width].begin; w < spans_[width].end; ++w) {
      read_rows(d, 0, w, [&](int row, const State& source) {
        rule_.merge(of_row[row], rule_.through(source, Digit<unsigned>{digit(width, w), 1}));
      });
    }
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (!exists(row)) continue;
      const Digit<unsigned> rest{digit(depth, d) + digit(height, first_row_ + row), 1};
      const State state = rule_.through(of_row[row], rest);
#pragma unroll
      for (int target = 0; target < targets; ++target) {
        if (shape().joins(target, row)) rule_.merge(results[target], state);
      }
    }
  }

  __device__ __forceinline__ int height_of(int target) const {
    return cell_[height] + (is_upright ? target : 0);
  }

  __device__ __forceinline__ void store(int target, const State& state) const {
    const StripAxis& axis = plan_.axes[height];
    const int h = height_of(target);
    const int plane = is_upright ? 0 : target * planes_of_a_row;
    if (is_upright && static_cast<unsigned>(h) >= static_cast<unsigned>(axis.targets)) return;
    const unsigned offset =
        target_base_ + (is_upright ? h * axis.target_stride : plane * plan_.target_plane);
    rule_.store(place_at(offset, plan_.target_plane), state,
                [&] { return taps_of(cell_[depth], h, cell_[width]); });
  }

  const StripPlan& plan_;
  const R& rule_;
  /// The first target.
  int cell_[3];
  Range<int> spans_[3] = {};
  int first_row_ = 0;
  unsigned source_base_;
  unsigned target_base_;
};

template <class R, std::size_t ShapeIndex, bool IsPacked>
__global__ void __launch_bounds__(strip_block_size, 3)
    pool_strips(const __grid_constant__ StripPlan plan, const __grid_constant__ R rule) {
  const auto thread = grid_thread<unsigned>();
  if (thread >= static_cast<unsigned>(plan.threads)) return;
  Strip<R, ShapeIndex, IsPacked>(plan, rule, static_cast<int>(thread)).run();
}

template <class R, std::size_t ShapeIndex = 0>
void launch_strips(const StripPlan& plan, const Operands& operands, Stream stream) {
  if constexpr (strip_shapes[ShapeIndex].direction == R::direction) {
    if (plan.shape_index == ShapeIndex) {
      const auto blocks = static_cast<unsigned>(ceil_div(plan.threads, strip_block_size));
      return launch(
          plan.is_packed ? pool_strips<R, ShapeIndex, true> : pool_strips<R, ShapeIndex, false>,
          {blocks, strip_block_size}, stream, plan, R(operands));
    }
  }
  if constexpr (ShapeIndex + 1 < std::size(strip_shapes)) {
    launch_strips<R, ShapeIndex + 1>(plan, operands, stream);
  }
}

}  // namespace tarn::pooling::gpu
