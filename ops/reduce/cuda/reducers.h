#pragma once

// The reductions, for one thread. Each lifts elements of type `Value` to a `State`, combines two
// states in either order, and finishes a state as a value.

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/cast_value.h"
#include "ops/elementwise/scalar.h"
#include "ops/reduce/cuda/pass.h"

namespace tarn::reduce::gpu {

using elementwise::scalar::wrapping;

/// Sums, products and extremes. The fast ones have their own kernel, in which `Known` says how they
/// combine. The others share one, and read that from the operation.
template <class T, Reduction... Known>
class Simple {
 public:
  using Value = T;
  using State = T;
  static constexpr bool needs_positions = false;
  /// Whether an element costs so little that finding the next tile would take most of the time.
  static constexpr bool is_light = sizeof...(Known) > 0;

  __device__ explicit Simple(const Operation& operation)
      : reduction_(operation.reduction), maps_(operation.maps) {
    memcpy(&identity_, &operation.empty_result, sizeof identity_);
  }

  __device__ State identity() const { return identity_; }

  /// All of a thread's elements at once, so that it decides once.
  template <int Count>
  __device__ void map(Value (&values)[Count]) const {
    if (is(Reduction::max) || is(Reduction::min) || !maps_) return;
    const auto each = [&](const auto& function) {
#pragma unroll
      for (int i = 0; i < Count; ++i) values[i] = function(values[i]);
    };
    if (reduction_ == Reduction::l1) {
      if constexpr (std::is_signed_v<T>) {
        each([](T value) { return value < 0 ? T(0 - wrapping(value)) : value; });
      }
    } else if (reduction_ == Reduction::sum_square) {
      each([](T value) { return T(wrapping(value) * wrapping(value)); });
    } else {
      each([&](T value) { return holds_nan(value) ? identity_ : value; });
    }
  }

  __device__ State lift(Value value, std::int64_t) const { return value; }

  __device__ State combine(State a, State b) const {
    if (is(Reduction::max)) return elementwise::scalar::maximum(a, b);
    if (is(Reduction::min)) return elementwise::scalar::minimum(a, b);
    if (is(Reduction::prod) || is(Reduction::nanprod)) return T(wrapping(a) * wrapping(b));
    return T(wrapping(a) + wrapping(b));
  }

  __device__ Value finish(State state) const { return state; }

 private:
  __device__ bool is(Reduction reduction) const {
    return sizeof...(Known) == 0 ? reduction_ == reduction : ((Known == reduction) || ...);
  }

  Reduction reduction_;
  bool maps_;
  T identity_;
};

/// What the reducers below have in common.
template <class T>
struct Unmapped {
  using Value = T;
  static constexpr bool needs_positions = false;
  static constexpr bool is_light = false;

  template <int Count>
  __device__ void map(Value (&)[Count]) const {}
};

/// The square of a float is far inside a double's range. Doubles are kept as norms instead.
template <class T>
struct EuclideanNorm : Unmapped<T> {
  using State = double;
  static constexpr bool squares = std::is_same_v<T, float>;

  __device__ explicit EuclideanNorm(const Operation&) {}
  __device__ State identity() const { return 0; }
  __device__ State lift(double value, std::int64_t) const {
    return squares ? value * value : std::abs(value);
  }
  __device__ State combine(State a, State b) const {
    return squares || holds_nan(a + b) ? a + b : std::hypot(a, b);
  }
  __device__ T finish(State state) const {
    return static_cast<T>(squares ? std::sqrt(state) : state);
  }
};

template <class T>
struct LogSumExp : Unmapped<T> {
  /// Stands for `exp(most) * total`.
  struct State {
    T most;
    T total;
  };

  __device__ explicit LogSumExp(const Operation&) {}
  __device__ State identity() const { return {-std::numeric_limits<T>::infinity(), 0}; }
  __device__ State lift(T value, std::int64_t) const { return {value, 1}; }
  __device__ State combine(State a, State b) const {
    const State high = a.most < b.most ? b : a;
    const State low = a.most < b.most ? a : b;
    const T ratio = low.most == high.most ? 1 : std::exp(low.most - high.most);
    return {high.most, high.total + low.total * ratio};
  }
  __device__ T finish(State state) const { return state.most + std::log(state.total); }
};

template <class T>
class Extreme : public Unmapped<T> {
 public:
  struct State {
    T value;
    /// Negative for no element.
    std::int64_t place;
  };
  static constexpr bool needs_positions = true;

  __device__ explicit Extreme(const Operation& operation)
      : least_(operation.reduction == Reduction::argmin), last_(operation.select_last_index) {}
  __device__ State identity() const { return {0, -1}; }
  __device__ State lift(T value, std::int64_t place) const { return {value, place}; }
  __device__ State combine(State a, State b) const {
    if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
    if (beats(a.value, b.value)) return a;
    if (beats(b.value, a.value)) return b;
    return (a.place > b.place) == last_ ? a : b;
  }
  __device__ T finish(State state) const { return state.value; }

 private:
  __device__ bool beats(T a, T b) const {
    return (least_ ? a < b : a > b) || (holds_nan(a) && !holds_nan(b));
  }

  bool least_;
  bool last_;
};

}  // namespace tarn::reduce::gpu
