// The formulas on vectors of float32, with the vocabulary that they need.

#if defined(TARN_OPS_ELEMENTWISE_CPU_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_ELEMENTWISE_CPU_FLOATS_INL_H
#undef TARN_OPS_ELEMENTWISE_CPU_FLOATS_INL_H
#else
#define TARN_OPS_ELEMENTWISE_CPU_FLOATS_INL_H
#endif

#include <cmath>
#include <concepts>
#include <numbers>
#include <type_traits>

#include "core/simd/math-inl.h"
#include "ops/elementwise/formula.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::elementwise::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using DoubleTag = hn::ScalableTag<double>;
using Doubles = hn::Vec<DoubleTag>;
inline constexpr FloatTag df;
inline constexpr DoubleTag dd;
inline constexpr int lanes = hn::MaxLanes(df);

/// A vector that reads like a number.
struct Floats {
  Floats(hn::Vec<FloatTag> vector) : raw(vector) {}
  explicit Floats(double value) : raw(simd::constant(df, value)) {}

  hn::Vec<FloatTag> raw;
};

struct Truths {
  hn::Mask<FloatTag> raw;
};

inline Floats operator+(Floats a, Floats b) { return a.raw + b.raw; }
inline Floats operator-(Floats a, Floats b) { return a.raw - b.raw; }
inline Floats operator*(Floats a, Floats b) { return a.raw * b.raw; }
inline Floats operator/(Floats a, Floats b) { return a.raw / b.raw; }
inline Floats operator-(Floats x) { return hn::Neg(x.raw); }
inline Truths operator==(Floats a, Floats b) { return {hn::Eq(a.raw, b.raw)}; }
inline Truths operator!=(Floats a, Floats b) { return {hn::Not(hn::Eq(a.raw, b.raw))}; }
inline Truths operator<(Floats a, Floats b) { return {a.raw < b.raw}; }
inline Truths operator<=(Floats a, Floats b) { return {a.raw <= b.raw}; }
inline Truths operator>(Floats a, Floats b) { return b < a; }
inline Truths operator>=(Floats a, Floats b) { return b <= a; }
inline Truths operator&&(Truths a, Truths b) { return {hn::And(a.raw, b.raw)}; }
inline Truths operator||(Truths a, Truths b) { return {hn::Or(a.raw, b.raw)}; }
inline Truths operator!=(Truths a, Truths b) { return {hn::Xor(a.raw, b.raw)}; }

inline bool all(Truths condition) { return hn::AllTrue(df, condition.raw); }
inline Truths isnan(Floats x) { return {hn::IsNaN(x.raw)}; }
inline Truths isinf(Floats x) { return {hn::IsInf(x.raw)}; }
inline Floats select(Truths condition, Floats yes, Floats no) {
  return hn::IfThenElse(condition.raw, yes.raw, no.raw);
}
inline Floats maximum(Floats a, Floats b) { return simd::maximum(a.raw, b.raw); }
inline Floats minimum(Floats a, Floats b) { return simd::minimum(a.raw, b.raw); }
inline Floats abs(Floats x) { return hn::Abs(x.raw); }
inline Floats copysign(Floats size, Floats sign) { return hn::CopySign(size.raw, sign.raw); }
inline Floats floor(Floats x) { return hn::Floor(x.raw); }
inline Floats ceil(Floats x) { return hn::Ceil(x.raw); }
inline Floats rint(Floats x) { return hn::Round(x.raw); }
inline Floats sqrt(Floats x) { return hn::Sqrt(x.raw); }
inline Floats exp(Floats x) { return simd::exp(df, x.raw); }
inline Floats expm1(Floats x) { return simd::expm1(df, x.raw); }
inline Floats log(Floats x) { return simd::log(df, x.raw); }
inline Floats mul_add(Floats a, Floats b, Floats c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
inline Floats unfused_mul(Floats a, Floats b) { return a * b; }

/// Applies a function of Doubles, and rounds the result.
template <class Function, class... Operands>
Floats in_double(const Function& function, Operands... x) {
  const hn::Half<FloatTag> half;
  const auto lower = function(hn::PromoteTo(dd, hn::LowerHalf(half, x.raw))...);
  const auto upper = function(hn::PromoteTo(dd, hn::UpperHalf(half, x.raw))...);
  return hn::Combine(df, hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
}

/// Keeps `fast` in the lanes where it `holds`, and asks the C library for the others.
inline Floats or_by_library(Truths holds, Floats fast, float (*function)(float, float), Floats a,
                            Floats b) {
  if (all(holds)) return fast;
  float left[lanes];
  float right[lanes];
  hn::StoreU(a.raw, df, left);
  hn::StoreU(b.raw, df, right);
  for (int i = 0; i < lanes; ++i) left[i] = function(left[i], right[i]);
  return select(holds, fast, hn::LoadU(df, left));
}

/// Unlike `mul_add`, this never rounds the product.
inline Floats fma(Floats a, Floats b, Floats c) {
  if (HWY_NATIVE_FMA) return mul_add(a, b, c);
  return in_double([](auto x, auto y, auto z) { return x * y + z; }, a, b, c);
}

inline Floats log1p(Floats x) {
  const Floats sum = Floats(1) + x;
  return log(sum) + (x - (sum - Floats(1))) / sum;
}

inline Floats tanh(Floats x) {
  const Floats excess = expm1(Floats(-2) * abs(x));
  return copysign(excess / (excess + Floats(2)), x);
}

constexpr double sine_term(int n) {
  return (n % 2 == 0 ? 1 : -1) / simd::series::factorial(2 * n + 1);
}

/// sin(x + phase * pi), for x below `wave_limit`.
inline Doubles wave(Doubles x, double phase) {
  static constexpr auto taylor = simd::series::terms<7>(sine_term);
  // The first part of pi has so few bits that its product with the half-turns is exact.
  const Doubles pi_high = hn::Set(dd, 0x1.921fb544p1);
  const Doubles pi_low = hn::Set(dd, 0x1.0b4611a626331p-33);
  const Doubles whole =
      hn::Round(hn::MulAdd(x, hn::Set(dd, std::numbers::inv_pi), hn::Set(dd, phase)));
  const Doubles turns = whole - hn::Set(dd, phase);
  const Doubles rest = hn::NegMulAdd(turns, pi_low, hn::NegMulAdd(turns, pi_high, x));
  const Doubles sine = rest * simd::polynomial(rest * rest, taylor);
  const Doubles half = whole * hn::Set(dd, 0.5);
  return hn::IfThenElse(hn::Eq(half, hn::Round(half)), sine, hn::Neg(sine));
}

inline constexpr double wave_limit = 1e6;

inline Floats sin(Floats x) {
  const Floats fast = in_double([](auto wide) { return wave(wide, 0); }, x);
  const auto slow = [](float angle, float) { return std::sin(angle); };
  return or_by_library(abs(x) < Floats(wave_limit), fast, slow, x, x);
}

inline Floats cos(Floats x) {
  const Floats fast = in_double([](auto wide) { return wave(wide, 0.5); }, x);
  const auto slow = [](float angle, float) { return std::cos(angle); };
  return or_by_library(abs(x) < Floats(wave_limit), fast, slow, x, x);
}

inline Floats fmod(Floats a, Floats b) {
  // Doubles hold a small quotient, and its product with b, exactly.
  const Floats fast = in_double([](auto x, auto y) { return x - hn::Trunc(x / y) * y; }, a, b);
  const auto slow = [](float x, float y) { return std::fmod(x, y); };
  return or_by_library(abs(a) < Floats(0x1p24) * abs(b) && abs(b) < Floats(HUGE_VAL),
                       copysign(fast, a), slow, a, b);
}

inline Floats hypot(Floats a, Floats b) {
  const Floats length = in_double([](auto x, auto y) { return hn::Sqrt(x * x + y * y); }, a, b);
  return select(isinf(a) || isinf(b), Floats(HUGE_VAL), length);
}

inline HWY_NOINLINE HWY_FLATTEN hn::Vec<FloatTag> any_power(hn::Vec<FloatTag> base,
                                                            hn::Vec<FloatTag> exponent) {
  const Floats a = base;
  const Floats b = exponent;
  Floats size =
      in_double([](auto x, auto y) { return simd::exp(dd, y * simd::log(dd, x)); }, abs(a), b);
  size = select(b == Floats(0) || abs(a) == Floats(1), Floats(1), size);
  const Truths odd = b == rint(b) && b * Floats(0.5) != rint(b * Floats(0.5));
  const Truths complex = a < Floats(0) && a > Floats(-HUGE_VAL) && b != rint(b);
  return select(complex, Floats(NAN), select(odd, copysign(size, a), size)).raw;
}

/// A square, and the first power in its gradient, cost one multiplication at most.
inline Floats pow(Floats a, Floats b) {
  const Truths is_simple = b == Floats(1) || b == Floats(2);
  const Floats simple = select(b == Floats(1), a, a * a);
  return all(is_simple) ? simple : select(is_simple, simple, any_power(a.raw, b.raw));
}

#include "ops/elementwise/formulas/all-inl.h"

// This one is made from a part of the formulas.

constexpr double erf_term(int n) {
  return (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi / simd::series::factorial(n) /
         (2 * n + 1);
}

inline Floats erf(Floats x) {
  static constexpr auto taylor = simd::series::terms<10>(erf_term);
  const Floats near_zero = x * simd::polynomial((x * x).raw, taylor);
  const Floats tail =
      weighted_normal_cdf(Floats(2), Floats(-std::numbers::sqrt2) * minimum(abs(x), Floats(5)));
  return select(abs(x) < Floats(0.875), near_zero, copysign(Floats(1) - tail, x));
}

}  // namespace tarn::elementwise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
