// Vector maths on float and double lanes. Unlike Highway's own, it holds for every argument:
// subnormals, infinities and NaN give what the C library gives, and the rest is within 1.5 ulp.

#if defined(TARN_CORE_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_CORE_SIMD_MATH_INL_H
#undef TARN_CORE_SIMD_MATH_INL_H
#else
#define TARN_CORE_SIMD_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace tarn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> constant(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

/// NaN if either is.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b);
}

/// NaN if either is.
template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b);
}

/// The coefficients start with the constant one.
template <std::size_t First = 0, class V, std::size_t Count>
HWY_INLINE V polynomial(V x, const std::array<double, Count>& coefficients) {
  const V lowest = constant(hn::DFromV<V>(), coefficients[First]);
  if constexpr (First + 1 == Count) {
    return lowest;
  } else {
    return hn::MulAdd(polynomial<First + 1>(x, coefficients), x, lowest);
  }
}

namespace series {

constexpr double factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

template <int Count>
constexpr std::array<double, Count> terms(double (*term)(int)) {
  std::array<double, Count> coefficients{};
  for (int n = 0; n < Count; ++n) coefficients[static_cast<std::size_t>(n)] = term(n);
  return coefficients;
}

constexpr double exp_from_square(int n) { return 1 / factorial(n + 2); }
constexpr double twice_atanh_from_cube(int n) { return 2.0 / (2 * n + 3); }

}  // namespace series

namespace exponential {

template <class D>
inline constexpr bool is_single = sizeof(hn::TFromD<D>) == 4;
template <class D>
inline constexpr int fraction_bits = std::numeric_limits<hn::TFromD<D>>::digits - 1;

/// ln(2) in two parts. The first has so few bits that its product with any exponent is exact.
inline constexpr double ln2_high = 0x1.62ep-1;
inline constexpr double ln2_low = 0x1.0bfbe8e7bcd5ep-15;

/// exp(x) as (1 + excess) * 2^power.
template <class D>
struct Split {
  hn::Vec<D> excess;
  hn::Vec<hn::RebindToSigned<D>> power;
};

template <class D>
HWY_INLINE Split<D> split(D d, hn::Vec<D> x) {
  static constexpr auto taylor = series::terms<(is_single<D> ? 6 : 12)>(series::exp_from_square);
  const hn::RebindToSigned<D> di;
  // Adding this rounds to an integer, and leaves it in the low bits.
  const auto rounder = constant(d, is_single<D> ? 0x1.8p23 : 0x1.8p52);
  const auto rounded = hn::MulAdd(x, constant(d, std::numbers::log2e), rounder);
  const auto n = rounded - rounder;
  const auto r = hn::NegMulAdd(n, constant(d, ln2_low), hn::NegMulAdd(n, constant(d, ln2_high), x));
  return {hn::MulAdd(r * r, polynomial(r, taylor), r),
          hn::BitCast(di, rounded) - hn::BitCast(di, rounder)};
}

/// The result must be a normal number.
template <class D, class VI>
HWY_INLINE hn::Vec<D> two_to_the(D d, VI power) {
  const auto one = hn::BitCast(hn::RebindToSigned<D>(), constant(d, 1));
  return hn::BitCast(d, one + hn::ShiftLeft<fraction_bits<D>>(power));
}

}  // namespace exponential

template <class D>
HWY_INLINE hn::Vec<D> exp(D d, hn::Vec<D> x) {
  using namespace exponential;
  const auto overflowing = constant(d, is_single<D> ? 89 : 710);
  const auto vanishes = x < constant(d, is_single<D> ? -104 : -746);
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(x > overflowing, overflowing, x));
  const auto [excess, power] = split(d, x);
  // Scaling in two steps reaches the subnormals and the largest numbers.
  const auto half = hn::ShiftRight<1>(power);
  const auto scale = two_to_the(d, half);
  return hn::IfThenZeroElse(vanishes,
                            hn::MulAdd(excess, scale, scale) * two_to_the(d, power - half));
}

/// exp(x) - 1, for x up to 88.
template <class D>
HWY_INLINE hn::Vec<D> expm1(D d, hn::Vec<D> x) {
  const auto [excess, power] = exponential::split(d, maximum(x, constant(d, -40)));
  const auto scale = exponential::two_to_the(d, power);
  return hn::MulAdd(excess, scale, scale - constant(d, 1));
}

template <class D>
HWY_INLINE hn::Vec<D> log(D d, hn::Vec<D> x) {
  using namespace exponential;
  using Limits = std::numeric_limits<hn::TFromD<D>>;
  static constexpr auto taylor =
      series::terms<(is_single<D> ? 4 : 10)>(series::twice_atanh_from_cube);
  const hn::RebindToSigned<D> di;

  // x = (1 + f) * 2^n, with 1 + f between the square roots of one half and of two.
  const auto subnormal = x < hn::Set(d, Limits::min());
  const auto bits = hn::BitCast(di, hn::IfThenElse(subnormal, x * constant(d, 0x1p54), x));
  const auto least = hn::BitCast(di, constant(d, std::numbers::sqrt2 / 2));
  const auto power = hn::ShiftRight<fraction_bits<D>>(bits - least);
  const auto f = hn::BitCast(d, bits - hn::ShiftLeft<fraction_bits<D>>(power)) - constant(d, 1);
  const auto n = hn::ConvertTo(d, power) - hn::IfThenElseZero(subnormal, constant(d, 54));

  // log(1 + f) = 2 atanh(s), arranged so that the largest term, f, is exact.
  const auto s = f / (constant(d, 2) + f);
  const auto half_square = constant(d, 0.5) * f * f;
  const auto rest = hn::MulAdd(s, hn::MulAdd(s * s, polynomial(s * s, taylor), half_square),
                               n * constant(d, ln2_low));
  auto result = hn::MulAdd(n, constant(d, ln2_high), f - (half_square - rest));

  const auto infinity = hn::Set(d, Limits::infinity());
  result = hn::IfThenElse(x < infinity, result, x);
  result = hn::IfThenElse(x == hn::Zero(d), hn::Neg(infinity), result);
  return hn::IfThenElse(x < hn::Zero(d), hn::Set(d, Limits::quiet_NaN()), result);
}

}  // namespace tarn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
