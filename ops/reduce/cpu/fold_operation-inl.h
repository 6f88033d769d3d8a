// What each kind of Fold does to vectors.

#if defined(TARN_OPS_REDUCE_CPU_FOLD_OPERATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_REDUCE_CPU_FOLD_OPERATION_INL_H
#undef TARN_OPS_REDUCE_CPU_FOLD_OPERATION_INL_H
#else
#define TARN_OPS_REDUCE_CPU_FOLD_OPERATION_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/simd/convert-inl.h"
#include "core/simd/math-inl.h"
#include "ops/reduce/cpu/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::reduce::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// It reads elements of type `From` into lanes of type `T`.
template <class T, Fold Kind, class From>
struct FoldOperation {
  using V = hn::Vec<hn::ScalableTag<T>>;
  static constexpr hn::ScalableTag<T> d{};
  static constexpr bool multiplies = Kind == Fold::product || Kind == Fold::product_of_numbers;

  static HWY_INLINE V identity() {
    using Limits = std::numeric_limits<T>;
    constexpr T least = Limits::has_infinity ? -Limits::infinity() : Limits::min();
    constexpr T greatest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (Kind == Fold::max || Kind == Fold::min)
      return hn::Set(d, Kind == Fold::max ? least : greatest);
    return hn::Set(d, multiplies ? 1 : 0);
  }

  static HWY_INLINE V map(V v) {
    if constexpr (Kind == Fold::sum_of_magnitudes) {
      return hn::Abs(v);
    } else if constexpr (Kind == Fold::sum_of_squares) {
      return v * v;
    } else if constexpr (Kind == Fold::sum_of_numbers || Kind == Fold::product_of_numbers) {
      return hn::IfThenElse(hn::IsNaN(v), identity(), v);
    } else {
      return v;
    }
  }

  static HWY_INLINE V load(const From* from) { return map(simd::HWY_NAMESPACE::load_as(d, from)); }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (std::is_integral_v<T> && (Kind == Fold::max || Kind == Fold::min)) {
      return Kind == Fold::max ? hn::Max(a, b) : hn::Min(a, b);
    } else if constexpr (HWY_ARCH_X86 && (Kind == Fold::max || Kind == Fold::min)) {
      // These give `b` if either is NaN, and all ones is a NaN. It is a third faster than a select.
      const V chosen = Kind == Fold::max ? hn::Max(a, b) : hn::Min(a, b);
      return hn::Or(chosen, hn::VecFromMask(d, hn::IsNaN(a)));
    } else if constexpr (Kind == Fold::max) {
      return simd::HWY_NAMESPACE::maximum(a, b);
    } else if constexpr (Kind == Fold::min) {
      return simd::HWY_NAMESPACE::minimum(a, b);
    } else if constexpr (multiplies) {
      return a * b;
    } else {
      return a + b;
    }
  }

  /// Combines `Count` vectors that are `stride` apart, in pairs.
  template <int Count>
  static HWY_INLINE V tree(const From* from, std::int64_t stride) {
    if constexpr (Count == 1) {
      return load(from);
    } else {
      return combine(tree<Count / 2>(from, stride),
                     tree<Count - Count / 2>(from + Count / 2 * stride, stride));
    }
  }

  /// Combines `v` with `count` vectors that are `stride` apart, where `count` is below 2 * `Most`.
  template <int Most = 4>
  static HWY_INLINE V add_few(V v, const From* from, std::int64_t count, std::int64_t stride) {
    if (count & Most) {
      v = combine(v, tree<Most>(from, stride));
      from += Most * stride;
    }
    if constexpr (Most > 1) v = add_few<Most / 2>(v, from, count, stride);
    return v;
  }
};

}  // namespace tarn::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
