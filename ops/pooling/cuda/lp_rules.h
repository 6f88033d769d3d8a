#pragma once

// `lp`. A sum of powers is kept as a value and a scale, and only ratios of scales, which are at
// most 1, are raised to a power. So nothing overflows or underflows where the result fits.

#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

/// Powers take more time than loads do, so wider packs would only cost registers.
inline constexpr int lp_lanes = 4;

template <class Real>
__device__ __forceinline__ Real raised(Real base, Real exponent) {
  if (exponent == 2) return base * base;
  if (exponent == 1) return base;
  if (exponent == 3) return base * base * base;
  return exponent == 0 ? 1 : exp2(exponent * log2(base));
}

template <class Form>
struct LpRule : Rule<Form> {
  using Form::lanes;
  using typename Rule<Form>::Real;
  /// The tags are the scales.
  using State = Tagged<Real, Real, lanes>;
  using Staged = State;
  using Stored = State;
  static constexpr int loads_in_flight = 2;
  static constexpr Real infinity = std::numeric_limits<Real>::infinity();

  explicit LpRule(const Operands& operands)
      : Rule<Form>(operands),
        p(static_cast<Real>(min_of<double>(operands.p, std::numeric_limits<Real>::max()))),
        has_signed_cubes(operands.has_signed_cubes) {}

  /// Adds two scaled sums under the larger of their scales, or under the smaller.
  template <bool UnderLarger>
  __device__ __forceinline__ void add_scaled(State& state, const State& next, Real exponent) const {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      const Real a = state.tags[lane];
      const Real b = next.tags[lane];
      const Real factor = a == b ? 1 : raised(a < b ? a / b : b / a, exponent);
      const bool rescales = UnderLarger ? a < b : b < a;
      state.values[lane] = rescales ? state.values[lane] * factor + next.values[lane]
                                    : next.values[lane] * factor + state.values[lane];
      state.tags[lane] = rescales ? b : a;
    }
  }

  Real p;
  bool has_signed_cubes;
};

/// The state stands for `value * scale^p`.
template <class Form>
struct Lp : LpRule<Form> {
  using Form::lanes;
  using LpRule<Form>::LpRule;
  using typename LpRule<Form>::Real;
  using typename LpRule<Form>::State;

  template <class Loaded, class Where, class Taps>
  __device__ __forceinline__ State stage(const Loaded& loaded, const Where&, const Taps&) const {
    const auto x = recast<Pack<Real, lanes>>(loaded);
    State state{filled<lanes>(Real{1}), make_pack<lanes>([&](int i) { return fabs(x[i]); })};
    if (!this->has_signed_cubes) return state;
    // Powers of two rescale without rounding, so cubes that cancel still do.
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      int exponent = 0;
      const Real mantissa = 2 * frexp(x[lane], &exponent);
      state.values[lane] = mantissa * mantissa * mantissa;
      if (mantissa != 0 && fabs(mantissa) < 2) state.tags[lane] = ldexp(Real{1}, exponent - 1);
    }
    return state;
  }

  __device__ __forceinline__ State identity() const {
    return {filled<lanes>(Real{0}), filled<lanes>(Real{0})};
  }
  __device__ __forceinline__ State of_empty_window() const { return identity(); }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
    this->template add_scaled<true>(state, next, this->p);
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& state, const Taps&) const {
    this->emit(place,
               make_pack<lanes>([&](int i) { return state.tags[i] * root(state.values[i]); }));
  }

  __device__ __forceinline__ Real root(Real sum) const {
    if (this->p == 2) return sqrt(sum);
    return this->p == 3 ? cbrt(sum) : raised(sum, 1 / this->p);
  }
};

/// The state stands for the sum of `dy / y^(p-1)`, as `value / scale^(p-1)`.
template <class Form>
struct LpGradient : LpRule<Form> {
  using Form::lanes;
  using LpRule<Form>::infinity;
  using typename LpRule<Form>::Real;
  using typename LpRule<Form>::State;
  using T = typename Form::Element;
  using Loaded = Tagged<T, T, lanes>;
  static constexpr Direction direction = Direction::backward;

  explicit LpGradient(const Operands& operands)
      : LpRule<Form>(operands),
        x(static_cast<const T*>(operands.x)),
        y(static_cast<const T*>(operands.y)) {}

  template <class Where>
  __device__ __forceinline__ Loaded load(const Where& place) const {
    return {place.load(this->source), place.load(y)};
  }

  /// An output of 0 passes no gradient.
  template <class Where, class Taps>
  __device__ __forceinline__ State stage(const Loaded& loaded, const Where&, const Taps&) const {
    const auto wide = recast<State>(loaded);
    return {
        make_pack<lanes>([&](int i) { return wide.tags[i] == 0 ? 0 : wide.values[i]; }),
        make_pack<lanes>([&](int i) { return wide.tags[i] == 0 ? infinity : fabs(wide.tags[i]); })};
  }

  __device__ __forceinline__ State identity() const {
    return {filled<lanes>(Real{0}), filled<lanes>(infinity)};
  }
  __device__ __forceinline__ State of_empty_window() const { return identity(); }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
    this->template add_scaled<false>(state, next, this->p - 1);
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& state, const Taps&) const {
    const auto inputs = recast<Pack<Real, lanes>>(place.load(x));
    this->emit(place, make_pack<lanes>([&](int lane) {
                 return gradient(inputs[lane], state.values[lane], state.tags[lane]);
               }));
  }

  __device__ __forceinline__ Real gradient(Real input, Real value, Real scale) const {
    if (value == 0 && scale == infinity) return 0;
    const Real sign = this->has_signed_cubes ? 1 : (input > 0) - (input < 0);
    return value * sign * raised(fabs(input) / scale, this->p - 1);
  }

  const T* x;
  const T* y;
};

}  // namespace tarn::pooling::gpu
