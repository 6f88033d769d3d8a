#pragma once

// `max`: its values alone, its values with their choices, and the gradient from those choices.

#include "ops/lowest_finite.h"
#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

template <class T>
__device__ __forceinline__ T below_all() {
  if constexpr (std::is_integral_v<T>) {
    return lowest_finite<T>();
  } else {
    return narrow<T>(-std::numeric_limits<Compute<T>>::infinity());
  }
}

/// Whether a later value takes over: the first maximum stays, and so does the first NaN.
template <class Value>
__device__ __forceinline__ bool beats(Value later, Value best) {
  return !(later <= best) & !holds_nan(best);
}

/// Lane by lane, and NaN if either is.
template <class T, int Lanes>
__device__ __forceinline__ Pack<T, Lanes> maximum(const Pack<T, Lanes>& a,
                                                  const Pack<T, Lanes>& b) {
#ifdef __CUDA_ARCH__
  // One instruction for each 32 bits.
  if constexpr (Lanes > 1 && (HalfFloat<T> || std::is_same_v<T, float>)) {
    constexpr int words = sizeof a / sizeof(unsigned);
    auto x = bits_as<Pack<unsigned, words>>(a);
    const auto y = bits_as<Pack<unsigned, words>>(b);
#pragma unroll
    for (int i = 0; i < words; ++i) {
      if constexpr (std::is_same_v<T, float16>) {
        asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(x[i]) : "r"(y[i]));
      } else if constexpr (std::is_same_v<T, bfloat16>) {
        asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(x[i]) : "r"(y[i]));
      } else {
        asm("max.NaN.f32 %0, %0, %1;" : "+r"(x[i]) : "r"(y[i]));
      }
    }
    return bits_as<Pack<T, Lanes>>(x);
  } else
#endif
  {
    return make_pack<Lanes>([&](int i) { return beats(widen(b[i]), widen(a[i])) ? b[i] : a[i]; });
  }
}

template <class Form>
struct Max : Rule<Form> {
  using Form::lanes;
  using Rule<Form>::Rule;
  using typename Rule<Form>::T;
  using State = Pack<T, lanes>;
  using Staged = State;
  using Stored = State;
  static constexpr bool shares_taps = true;

  __device__ __forceinline__ State identity() const { return filled<lanes>(below_all<T>()); }
  __device__ __forceinline__ State of_empty_window() const {
    return filled<lanes>(lowest_finite<T>());
  }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
    state = maximum(state, next);
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& state, const Taps&) const {
    this->emit(place, state);
  }
};

/// The choice of an empty window is arbitrary, because no input cell ever looks at it.
template <class Form>
struct MaxWithChoice : Rule<Form> {
  using Form::lanes;
  using typename Rule<Form>::T;
  using Choice = typename Form::Choice;
  using State = Tagged<Compute<T>, Choice, lanes>;
  using Staged = Pack<T, lanes>;
  using Stored = Tagged<T, typename Form::StoredChoice, lanes>;
  static constexpr bool uses_digits = true;

  explicit MaxWithChoice(const Operands& operands)
      : Rule<Form>(operands), choices(operands.choices) {}

  __device__ __forceinline__ State identity() const {
    return recast<State>(filled<lanes>(below_all<T>()));
  }
  __device__ __forceinline__ State of_empty_window() const {
    return recast<State>(filled<lanes>(lowest_finite<T>()));
  }

  __device__ __forceinline__ State through(const State& state, Digit<Choice> digit) const {
    return {state.values, make_pack<lanes>([&](int i) { return state.tags[i] + digit.value; })};
  }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      const bool takes_over = beats(next.values[lane], state.values[lane]);
      state.values[lane] = takes_over ? next.values[lane] : state.values[lane];
      state.tags[lane] = takes_over ? next.tags[lane] : state.tags[lane];
    }
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& state, const Taps&) const {
    if (this->target != nullptr) this->emit(place, state.values);
#pragma unroll 1
    for (int byte = 0; byte < (Form::has_short_choices ? 1 : choices.bytes); ++byte) {
      place.store(choices.plane(byte), make_pack<lanes>([&](int lane) {
                    return static_cast<std::uint8_t>(state.tags[lane] >> (8 * byte));
                  }));
    }
  }

  Choices choices;
};

/// Undoes the forward pass axis by axis. The windows that chose one row chose the same cell of it,
/// so their gradients can be added up and travel on with what is left of the choice.
template <class Form>
struct MaxGradient : Rule<Form> {
  using Form::lanes;
  using typename Rule<Form>::T;
  using Choice = typename Form::Choice;
  using StoredChoice = typename Form::StoredChoice;
  using State = Tagged<typename Form::Real, Choice, lanes>;
  using Loaded = Tagged<T, std::uint8_t, lanes>;
  using Staged = Tagged<T, StoredChoice, lanes>;
  using Stored = Tagged<typename Form::Real, StoredChoice, lanes>;
  static constexpr Direction direction = Direction::backward;
  static constexpr bool is_separable = false;
  static constexpr int loads_in_flight = 2;
  static constexpr bool uses_digits = true;

  explicit MaxGradient(const Operands& operands)
      : Rule<Form>(operands), choices(operands.choices) {}

  template <class Where>
  __device__ __forceinline__ Loaded load(const Where& place) const {
    return {place.load(this->source), place.load(choices.plane(0))};
  }

  template <class Where, class Taps>
  __device__ __forceinline__ Staged stage(const Loaded& loaded, const Where& place,
                                          const Taps&) const {
    auto staged = recast<Staged>(loaded);
#pragma unroll 1
    for (int byte = 1; byte < (Form::has_short_choices ? 1 : choices.bytes); ++byte) {
      const auto more = place.load(choices.plane(byte));
      staged.tags = make_pack<lanes>([&](int lane) {
        return static_cast<StoredChoice>(staged.tags[lane] | Choice{more[lane]} << (8 * byte));
      });
    }
    return staged;
  }

  __device__ __forceinline__ State identity() const {
    return {filled<lanes>(typename Form::Real{0}), filled<lanes>(~Choice{0})};
  }
  __device__ __forceinline__ State of_empty_window() const { return identity(); }

  /// What is left of a choice is below the digit's weight only if it had that digit.
  __device__ __forceinline__ State through(const State& state, Digit<Choice> digit) const {
    const auto rest = make_pack<lanes>([&](int i) { return state.tags[i] - digit.value; });
    return {make_pack<lanes>([&](int i) { return rest[i] < digit.weight ? state.values[i] : 0; }),
            rest};
  }

  __device__ __forceinline__ void merge(State& state, const State& next) const {
    state = {make_pack<lanes>([&](int i) { return state.values[i] + next.values[i]; }),
             make_pack<lanes>([&](int i) { return min_of(state.tags[i], next.tags[i]); })};
  }

  /// For kernels that take a source straight to its target, whose whole choice this is.
  __device__ __forceinline__ void merge_if_chosen(State& state, const State& next, Choice choice,
                                                  bool exists) const {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if (exists & (next.tags[lane] == choice)) state.values[lane] += next.values[lane];
    }
  }

  template <class Where, class Taps>
  __device__ __forceinline__ void store(const Where& place, const State& state, const Taps&) const {
    this->emit(place, state.values);
  }

  Choices choices;
};

}  // namespace tarn::pooling::gpu
