#pragma once

// `avg`, and `sum`, which is `avg` with a divisor of 1.

#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

template <class Form>
struct SumRule : Rule<Form> {
  using Form::lanes;
  using typename Rule<Form>::Real;
  using State = Pack<Real, lanes>;
  using Stored = State;
  static constexpr bool shares_taps = true;

  explicit SumRule(const Operands& operands)
      : Rule<Form>(operands),
        fixed_divisor(static_cast<Real>(operands.fixed_divisor)),
        fixed_reciprocal(fixed_divisor == 0 ? 0 : 1 / fixed_divisor) {}

  __device__ bool counts_taps() const { return fixed_divisor == 0; }
  __device__ __forceinline__ State identity() const { return filled<lanes>(Real{0}); }
  __device__ __forceinline__ State of_empty_window() const { return identity(); }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
    state = make_pack<lanes>([&](int lane) { return state[lane] + next[lane]; });
  }

  /// Correctly rounded, from one reciprocal for all lanes (Markstein's correction step).
  template <class Taps>
  __device__ __forceinline__ State divided(const State& sums, const Taps& taps) const {
    Real divisor = fixed_divisor;
    Real reciprocal = fixed_reciprocal;
    if (counts_taps()) {
      divisor = max_of<Real>(taps(), 1);
      reciprocal = 1 / divisor;
    }
    return make_pack<lanes>([&](int lane) {
      const Real rough = sums[lane] * reciprocal;
      // fmax drops the NaN that an infinite sum leaves as its remainder.
      const Real remainder =
          fmax(fma(-rough, divisor, sums[lane]), std::numeric_limits<Real>::lowest());
      return fma(remainder, reciprocal, rough);
    });
  }

  Real fixed_divisor;
  Real fixed_reciprocal;
};

template <class Form>
struct Average : SumRule<Form> {
  using SumRule<Form>::SumRule;
  using Staged = Pack<typename Form::Element, Form::lanes>;

  template <class Where, class State, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& sums,
                                        const Taps& taps) const {
    this->emit(place, this->divided(sums, taps));
  }
};

/// A divisor that all windows have is applied once, to the sum.
template <class Form>
struct AverageGradient : SumRule<Form> {
  using SumRule<Form>::SumRule;
  using Staged = typename SumRule<Form>::State;
  static constexpr Direction direction = Direction::backward;
  static constexpr int loads_in_flight = 2;

  template <class Loaded, class Where, class Taps>
  __device__ __forceinline__ Staged stage(const Loaded& dy, const Where&, const Taps& taps) const {
    return this->counts_taps() ? this->divided(recast<Staged>(dy), taps) : recast<Staged>(dy);
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const Staged& sums,
                                        const Taps& taps) const {
    this->emit(place, this->counts_taps() ? sums : this->divided(sums, taps));
  }
};

}  // namespace tarn::pooling::gpu
