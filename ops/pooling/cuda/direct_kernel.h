#pragma once

// The kernel for what does not fit a tile: any window, any size, in 64-bit arithmetic. A team of
// threads takes each target. Every member folds one stretch of the sources, and the team then
// merges the stretches in order.

#include "core/cuda/divider.h"
#include "core/cuda/launch.h"
#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

struct DirectPlan {
  Geometry geometry;
  std::int64_t steps[3];
  Divider<std::int64_t> inner;
  Divider<std::int64_t> sides[3];
  std::int64_t targets;
  /// A power of two.
  int team_size;
};

/// One target and its sources.
template <class R>
class Gather {
 public:
  using State = typename R::State;

  __device__ Gather(const DirectPlan& plan, const R& rule, std::int64_t target)
      : plan_(plan), rule_(rule) {
    auto position = plan.inner.divide(target);
    inner_ = position.remainder;
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      position = plan.sides[i].divide(position.quotient);
      cell_[i] = position.remainder;
      spans_[i] = span_of<R::direction>(plan.geometry.axes[i], plan.steps[i], cell_[i]);
    }
    outer_ = position.quotient;
  }

  __device__ std::int64_t sources() const {
    return spans_[0].count * spans_[1].count * spans_[2].count;
  }

  __device__ double target_taps() const { return taps_at(cell_); }

  /// Folds the sources numbered `begin` up to `end`, in row-major order.
  __device__ State fold(std::int64_t begin, std::int64_t end) const {
    State state = rule_.identity();
    for (std::int64_t tap = begin; tap < end;) {
      const std::int64_t row = tap / spans_[2].count;
      const std::int64_t row_end = min_of((row + 1) * spans_[2].count, end);
      std::int64_t cell[3] = {source_along(0, row / spans_[1].count),
                              source_along(1, row % spans_[1].count),
                              source_along(2, tap - row * spans_[2].count)};
      Place<std::int64_t, 1> place{offset_of(cell)};
      const auto [row_choice, first_digit] = is_forward ? choice_of(cell) : choice_of(cell_);
      Digit<std::uint64_t> digit{first_digit, 1};
#pragma unroll 1
      for (; tap < row_end; ++tap) {
        const auto staged = rule_.stage(rule_.load(place), place, [&] { return taps_at(cell); });
        const State next =
            rule_.through(recast<State>(staged), Digit<std::uint64_t>{row_choice + digit.value, 1});
        tap == begin ? void(state = next) : rule_.merge(state, next);
        if (is_forward) digit.advance(plan_.geometry.axes[2].kernel);
        cell[2] += plan_.steps[2];
        place.offset += plan_.steps[2] * (tap + 1 < row_end ? plan_.geometry.inner : 0);
      }
    }
    return state;
  }

 private:
  static constexpr bool is_forward = R::direction == Direction::forward;

  struct SplitChoice {
    std::uint64_t of_row;
    std::uint64_t last_digit;
  };

  __device__ SplitChoice choice_of(const std::int64_t (&input)[3]) const {
    if (!R::uses_digits) return {};
    const Axis* const axes = plan_.geometry.axes;
    const std::uint64_t row =
        digit_of(axes[0], input[0]) * axes[1].kernel + digit_of(axes[1], input[1]);
    return {row * axes[2].kernel, static_cast<std::uint64_t>(digit_of(axes[2], input[2]))};
  }

  __device__ std::int64_t source_along(int axis, std::int64_t index) const {
    return spans_[axis].first + index * plan_.steps[axis];
  }

  __device__ std::int64_t offset_of(const std::int64_t (&source)[3]) const {
    std::int64_t offset = outer_;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      offset = offset * source_count(R::direction, plan_.geometry.axes[i]) + source[i];
    }
    return offset * plan_.geometry.inner + inner_;
  }

  __device__ double taps_at(const std::int64_t (&output)[3]) const {
    std::int64_t taps = 1;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      taps *= plan_.geometry.counted_taps(plan_.geometry.axes[i].window(output[i]));
    }
    return static_cast<double>(taps);
  }

  const DirectPlan& plan_;
  const R& rule_;
  std::int64_t outer_;
  std::int64_t inner_;
  std::int64_t cell_[3];
  Span<std::int64_t> spans_[3];
};

template <class R>
__global__ void pool_directly(const __grid_constant__ DirectPlan plan,
                              const __grid_constant__ R rule) {
  using State = typename R::State;
  State* const partial = shared_memory<State>() + threadIdx.x;
  const int teams = default_block_size / plan.team_size;
  const int member = threadIdx.x / teams;
  for (std::int64_t first = std::int64_t{blockIdx.x} * teams; first < plan.targets;
       first += std::int64_t{gridDim.x} * teams) {
    const std::int64_t target = first + threadIdx.x % teams;
    const Gather<R> gather(plan, rule, min_of(target, plan.targets - 1));
    const std::int64_t sources = gather.sources();
    const std::int64_t stretch = ceil_div<std::int64_t>(sources, plan.team_size);
    State state = gather.fold(member * stretch, min_of((member + 1) * stretch, sources));
#pragma unroll 1
    for (int distance = 1; distance < plan.team_size; distance *= 2) {
      *partial = state;
      __syncthreads();
      if (member % (2 * distance) == 0) rule.merge(state, partial[distance * teams]);
      __syncthreads();
    }
    if (member > 0 || target >= plan.targets) continue;
    rule.store(Place<std::int64_t, 1>{target}, sources > 0 ? state : rule.of_empty_window(),
               [&] { return gather.target_taps(); });
  }
}

inline DirectPlan plan_directly(const Geometry& geometry, Direction direction) {
  const bool is_forward = direction == Direction::forward;
  DirectPlan plan{geometry,
                  {},
                  Divider<std::int64_t>(geometry.inner),
                  {},
                  is_forward ? geometry.output_size() : geometry.input_size(),
                  1};
  double sources = 1;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = geometry.axes[i];
    plan.steps[i] = source_step(direction, axis);
    plan.sides[i] = Divider<std::int64_t>(target_count(direction, axis));
    const auto taps = static_cast<double>(min_of(axis.kernel, axis.in));
    sources *= is_forward ? taps : taps * axis.out / axis.in;
  }
  // With channels last, the targets of a warp should stay neighbours, as long as the GPU is full.
  constexpr std::int64_t enough_threads = 1 << 18;
  constexpr int shortest_stretch = 16;
  while (plan.team_size < default_block_size && sources >= 2 * shortest_stretch * plan.team_size &&
         (geometry.inner == 1 || plan.targets < enough_threads / plan.team_size)) {
    plan.team_size *= 2;
  }
  return plan;
}

template <class R>
void launch_direct(const Geometry& geometry, const Operands& operands, Stream stream) {
  const DirectPlan plan = plan_directly(geometry, R::direction);
  LaunchShape shape =
      threads_for_each(min_of(plan.targets, std::int64_t{1} << 40) * plan.team_size);
  shape.shared_bytes = default_block_size * sizeof(typename R::State);
  launch(pool_directly<R>, shape, stream, plan, R(operands));
}

}  // namespace tarn::pooling::gpu
