#pragma once

// A rule is what a kind of pooling computes, in one direction. The kernels in strip_kernel.h,
// tile_kernel.h and direct_kernel.h take any rule, and use it like this:
//
//   staged = rule.stage(rule.load(place), place, taps)   for each source
//   rule.merge(state, rule.through(source, digit))       for each source of a target, in order
//   rule.store(place, state, taps)                       for each target
//
// `State` is the form in registers. In shared memory, sources have the form `Staged` and partial
// results the form `Stored`. `taps()` gives the counted taps of the window at that place.

#include <limits>

#include "ops/pooling/cuda/lanes.h"
#include "ops/pooling/cuda/passes.h"

namespace tarn::pooling::gpu {

/// How a rule is compiled for the tiled kernel.
template <class T, int MostLanes = 8>
struct Tiled {
  using Element = T;
  static constexpr int lanes = min_of(lanes_of<T>, MostLanes);
  /// A tile has few enough cells for a float to hold any sum of bytes exactly.
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  using Choice = std::uint32_t;
  using StoredChoice = std::conditional_t<lanes == 8, std::uint16_t, Choice>;
  static constexpr bool has_short_choices = false;
  static constexpr bool can_add = true;
};

/// How a rule is compiled for the strip kernel.
template <class T>
struct InStrips : Tiled<T, strip_lanes> {
  static constexpr bool has_short_choices = true;
  static constexpr bool can_add = false;
};

/// How a rule is compiled for the direct kernel, whose windows may have any size.
template <class T>
struct Direct {
  using Element = T;
  static constexpr int lanes = 1;
  using Real = double;
  using Choice = std::uint64_t;
  using StoredChoice = Choice;
  static constexpr bool has_short_choices = false;
  static constexpr bool can_add = true;
};

/// What all rules have in common, and the defaults that some replace.
template <class Form>
struct Rule : Form {
  using T = typename Form::Element;
  using Real = typename Form::Real;
  using Form::lanes;

  static constexpr Direction direction = Direction::forward;
  /// Whether `merge` may take its sources in any order and `through` does nothing, which lets
  /// neighbouring targets share the part that their windows have in common.
  static constexpr bool shares_taps = false;
  /// Whether the sources of a target may be folded along the width first.
  static constexpr bool is_separable = true;
  static constexpr bool uses_digits = false;
  static constexpr int loads_in_flight = 4;

  explicit Rule(const Operands& operands)
      : source(static_cast<const T*>(operands.source)),
        target(static_cast<T*>(operands.target)),
        add(operands.add) {}

  __device__ bool counts_taps() const { return false; }

  template <class Where>
  __device__ __forceinline__ Pack<T, lanes> load(const Where& place) const {
    return place.load(source);
  }

  template <class Loaded, class Where, class Taps>
  __device__ __forceinline__ Loaded stage(const Loaded& loaded, const Where&, const Taps&) const {
    return loaded;
  }

  template <class State, class Choice>
  __device__ __forceinline__ State through(const State& state, Digit<Choice>) const {
    return state;
  }

  /// Writes or adds results, with one rounding. Integers are rounded, then added, then saturated.
  template <class Where, class Value>
  __device__ __forceinline__ void emit(const Where& place, const Pack<Value, lanes>& values) const {
    using Wide = std::conditional_t<std::is_same_v<Value, double>, double, float>;
    const bool adds = Form::can_add && add;
    if constexpr (std::is_same_v<Value, T>) {
      if (!adds) return place.store(target, values);
    }
    auto results = recast<Pack<Wide, lanes>>(values);
    if constexpr (std::is_integral_v<T>) {
      results = make_pack<lanes>([&](int lane) { return rint(results[lane]); });
    }
    if (adds) {
      const auto old = recast<Pack<Wide, lanes>>(place.load(target));
      results = make_pack<lanes>([&](int lane) { return old[lane] + results[lane]; });
    }
    place.store(target, make_pack<lanes>([&](int lane) { return convert<T>(results[lane]); }));
  }

  const T* source;
  T* target;
  bool add;
};

}  // namespace tarn::pooling::gpu
