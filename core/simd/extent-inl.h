// Loops over a run of elements, with one body for the whole vectors and for the short last one.

#if defined(TARN_CORE_SIMD_EXTENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_CORE_SIMD_EXTENT_INL_H
#undef TARN_CORE_SIMD_EXTENT_INL_H
#else
#define TARN_CORE_SIMD_EXTENT_INL_H
#endif

#include "core/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::simd::HWY_NAMESPACE {

/// All lanes of a vector.
struct Whole {
  template <class D, class T>
  HWY_INLINE hn::Vec<D> load(D d, const T* from) const {
    return load_as(d, from);
  }
  template <class D, class T>
  HWY_INLINE void store(D d, hn::Vec<D> v, T* to) const {
    store_as(d, v, to);
  }
  template <class D>
  HWY_INLINE hn::Vec<D> keep(D, hn::Vec<D> v) const {
    return v;
  }
};

/// The first lanes of a vector. The others load as zero.
struct Part {
  std::size_t count;

  template <class D, class T>
  HWY_INLINE hn::Vec<D> load(D d, const T* from) const {
    return load_as(d, from, count);
  }
  template <class D, class T>
  HWY_INLINE void store(D d, hn::Vec<D> v, T* to) const {
    store_as(d, v, to, count);
  }
  /// Zeroes the other lanes.
  template <class D>
  HWY_INLINE hn::Vec<D> keep(D d, hn::Vec<D> v) const {
    return hn::IfThenElseZero(hn::FirstN(d, count), v);
  }
};

/// Calls `visit(index, extent)` for each vector from `begin` to `end`, with a Whole or a Part.
template <class D, class Visit>
HWY_INLINE void for_each_vector(D d, std::int64_t begin, std::int64_t end, const Visit& visit) {
  const auto step = static_cast<std::int64_t>(hn::Lanes(d));
  for (; begin + step <= end; begin += step) visit(begin, Whole());
  if (begin < end) visit(begin, Part{static_cast<std::size_t>(end - begin)});
}

}  // namespace tarn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
