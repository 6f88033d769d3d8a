// Loads and stores that convert between a tensor's element type and the lanes a kernel computes in.
//
//   lanes           elements
//   any             the same type
//   int32_t         integers of 8 and 16 bits
//   float           those, float16 and bfloat16
//   double          those, int32_t and float
//
// Loads are exact. Stores round once, to nearest with ties to even; integers saturate and take NaN
// as 0. Every instruction set gives the same bits. Addresses need only be element-aligned.

#if defined(TARN_CORE_SIMD_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_CORE_SIMD_CONVERT_INL_H
#undef TARN_CORE_SIMD_CONVERT_INL_H
#else
#define TARN_CORE_SIMD_CONVERT_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tarn/core/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace conversion {

/// The lane type that holds the bits of an element.
template <class T>
using Bits = std::conditional_t<HalfFloat<T>, std::uint16_t, T>;

// Elsewhere Highway emulates float16, without inf, NaN or rounding.
inline constexpr bool has_float16_instructions =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || HWY_ARCH_ARM_A64;

/// Whether a masked access to lanes of this size leaves the other lanes' memory alone.
template <class Lane>
inline constexpr bool has_masked_load =
    HWY_ARCH_X86 && (HWY_TARGET <= HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(Lane) >= 4));
// AVX2's masked store is slower than a few plain ones on AMD processors.
inline constexpr bool has_masked_store = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

/// Copies at most 2 * `Piece` bytes, a multiple of `Unit`, without a loop or a call.
template <std::size_t Piece, std::size_t Unit>
HWY_INLINE void copy_few(void* to, const void* from, std::size_t bytes) {
  if constexpr (Piece < Unit) {
    if (bytes >= Unit) std::memcpy(to, from, Unit);
  } else {
    if (bytes < Piece) return copy_few<Piece / 2, Unit>(to, from, bytes);
    std::memcpy(to, from, Piece);
    const std::size_t last = bytes - Piece;
    std::memcpy(static_cast<std::byte*>(to) + last, static_cast<const std::byte*>(from) + last,
                Piece);
  }
}

template <class D, class V>
HWY_INLINE hn::Vec<D> from_float16(D d, V bits) {
  if constexpr (has_float16_instructions) {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
  } else {
    const hn::RebindToSigned<D> di;
    const auto wide = hn::PromoteTo(di, bits);
    const auto magnitude = wide & hn::Set(di, 0x7FFF);
    const auto shifted = hn::ShiftLeft<13>(magnitude);
    const auto subnormal = hn::BitCast(di, hn::ConvertTo(d, magnitude) * hn::Set(d, 0x1p-24F));
    auto result = shifted + hn::Set(di, (127 - 15) << 23);
    result = hn::IfThenElse(magnitude < hn::Set(di, 0x0400), subnormal, result);
    result = result | hn::IfThenElseZero(magnitude > hn::Set(di, 0x7BFF), hn::Set(di, 0x7F800000));
    result = result | hn::IfThenElseZero(magnitude > hn::Set(di, 0x7C00), hn::Set(di, 0x00400000));
    return hn::BitCast(d, result | hn::ShiftLeft<16>(wide ^ magnitude));
  }
}

/// Drops the low `Count` bits, rounding to nearest with ties to even.
template <int Count, class D>
HWY_INLINE hn::Vec<D> shift_right_rounding(D d, hn::Vec<D> bits) {
  const auto odd = hn::ShiftRight<Count>(bits) & hn::Set(d, 1);
  return hn::ShiftRight<Count>(bits + odd + hn::Set(d, (1 << (Count - 1)) - 1));
}

template <class D>
HWY_INLINE auto to_float16(D d, hn::Vec<D> v) {
  const hn::Rebind<std::uint16_t, D> d16;
  if constexpr (has_float16_instructions) {
    return hn::BitCast(d16, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), v));
  } else {
    const hn::RebindToUnsigned<D> du;
    const auto magnitude = hn::BitCast(du, hn::Abs(v));
    const auto normal = shift_right_rounding<13>(du, magnitude - hn::Set(du, (127 - 15) << 23));
    // The floats above one half are spaced like the float16 subnormals, so the sum rounds to one.
    const auto half = hn::Set(d, 0.5F);
    const auto subnormal = hn::BitCast(du, hn::Abs(v) + half) - hn::BitCast(du, half);
    const auto nan = (hn::ShiftRight<13>(magnitude) & hn::Set(du, 0x03FF)) | hn::Set(du, 0x7E00);
    auto result = hn::IfThenElse(hn::RebindMask(du, hn::Abs(v) < hn::Set(d, 0x1p-14F)), subnormal,
                                 hn::Min(normal, hn::Set(du, 0x7C00)));
    result = hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(v)), nan, result);
    result = result | hn::ShiftRight<16>(hn::BitCast(du, v) ^ magnitude);
    return hn::DemoteTo(d16, hn::BitCast(hn::RebindToSigned<D>(), result));
  }
}

template <class D>
HWY_INLINE auto to_bfloat16(D, hn::Vec<D> v) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, v);
  const auto nan = hn::ShiftRight<16>(bits) | hn::Set(du, 0x0040);
  const auto result =
      hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(v)), nan, shift_right_rounding<16>(du, bits));
  return hn::DemoteTo(hn::Rebind<std::uint16_t, D>(), hn::BitCast(hn::RebindToSigned<D>(), result));
}

/// Keeps 13 bits of a double's fraction, and sets the last if any others were set. A float holds
/// that exactly, and it rounds to a 16-bit type as the double would.
template <class D>
HWY_INLINE hn::Vec<D> round_to_odd(D d, hn::Vec<D> v) {
  const hn::RebindToUnsigned<D> du;
  const auto dropped = hn::Set(du, (std::uint64_t{1} << 39) - 1);
  const auto bits = hn::BitCast(du, v);
  return hn::BitCast(d, hn::AndNot(dropped, bits | ((bits & dropped) + dropped)));
}

/// From the bits of elements of type `T` to the lanes of `d`.
template <class T, class D, class V>
HWY_INLINE hn::Vec<D> widen(D d, V bits) {
  using Lane = hn::TFromD<D>;
  const hn::Rebind<std::int32_t, D> d32;
  if constexpr (std::is_same_v<T, Lane>) {
    return bits;
  } else if constexpr (std::is_same_v<Lane, std::int32_t>) {
    return hn::PromoteTo(d, bits);
  } else if constexpr (std::is_same_v<Lane, double> && std::is_integral_v<T>) {
    return hn::PromoteTo(d, widen<T>(d32, bits));
  } else if constexpr (std::is_same_v<Lane, double>) {
    return hn::PromoteTo(d, widen<T>(hn::Rebind<float, D>(), bits));
  } else if constexpr (std::is_same_v<T, float16>) {
    return from_float16(d, bits);
  } else if constexpr (std::is_same_v<T, bfloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(d32, bits)));
  } else {
    return hn::ConvertTo(d, hn::PromoteTo(d32, bits));
  }
}

template <class T, class D>
HWY_INLINE auto to_integer(D d, hn::Vec<D> v) {
  using Lane = hn::TFromD<D>;
  const hn::Rebind<T, D> dt;
  if constexpr (hwy::IsFloat<Lane>()) v = hn::IfThenZeroElse(hn::IsNaN(v), v);
  // Highway's own saturation to uint8 is wrong above 32767.
  v = hn::Clamp(v, hn::Set(d, static_cast<Lane>(std::numeric_limits<T>::min())),
                hn::Set(d, static_cast<Lane>(std::numeric_limits<T>::max())));
  if constexpr (std::is_same_v<Lane, std::int32_t>) {
    return hn::DemoteTo(dt, v);
  } else if constexpr (std::is_same_v<Lane, float>) {
    return hn::DemoteTo(dt, hn::NearestInt(v));
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return hn::DemoteTo(dt, hn::Round(v));
  } else {
    return hn::DemoteTo(dt, hn::DemoteTo(hn::Rebind<std::int32_t, D>(), hn::Round(v)));
  }
}

/// From the lanes of `d` to the bits of elements of type `T`.
template <class T, class D>
HWY_INLINE auto narrow(D d, hn::Vec<D> v) {
  const hn::Rebind<float, D> df;
  if constexpr (std::is_same_v<T, hn::TFromD<D>>) {
    return v;
  } else if constexpr (std::is_integral_v<T>) {
    return to_integer<T>(d, v);
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::DemoteTo(df, v);
  } else if constexpr (std::is_same_v<hn::TFromD<D>, double>) {
    return narrow<T>(df, hn::DemoteTo(df, round_to_odd(d, v)));
  } else if constexpr (std::is_same_v<T, float16>) {
    return to_float16(d, v);
  } else {
    return to_bfloat16(d, v);
  }
}

}  // namespace conversion

template <class D, class T>
HWY_INLINE hn::Vec<D> load_as(D d, const T* from) {
  using Bits = conversion::Bits<T>;
  const hn::Rebind<Bits, D> stored;
  return conversion::widen<T>(d, hn::LoadU(stored, reinterpret_cast<const Bits*>(from)));
}

template <class D, class T>
HWY_INLINE void store_as(D d, hn::Vec<D> v, T* to) {
  using Bits = conversion::Bits<T>;
  hn::StoreU(conversion::narrow<T>(d, v), hn::Rebind<Bits, D>(), reinterpret_cast<Bits*>(to));
}

/// Reads only `count` elements, at most one vector's worth. The other lanes are zero.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_as(D d, const T* from, std::size_t count) {
  using Bits = conversion::Bits<T>;
  const hn::Rebind<Bits, D> stored;
  if constexpr (conversion::has_masked_load<Bits>) {
    const auto mask = hn::FirstN(stored, count);
    return conversion::widen<T>(d,
                                hn::MaskedLoad(mask, stored, reinterpret_cast<const Bits*>(from)));
  } else {
    Bits staged[hn::MaxLanes(stored)] = {};
    conversion::copy_few<sizeof staged / 2, sizeof(T)>(staged, from, count * sizeof(T));
    return conversion::widen<T>(d, hn::LoadU(stored, staged));
  }
}

/// Writes only `count` elements, at most one vector's worth.
template <class D, class T>
HWY_INLINE void store_as(D d, hn::Vec<D> v, T* to, std::size_t count) {
  using Bits = conversion::Bits<T>;
  const hn::Rebind<Bits, D> stored;
  const auto bits = conversion::narrow<T>(d, v);
  if constexpr (conversion::has_masked_store) {
    hn::BlendedStore(bits, hn::FirstN(stored, count), stored, reinterpret_cast<Bits*>(to));
  } else {
    Bits staged[hn::MaxLanes(stored)];
    hn::StoreU(bits, stored, staged);
    conversion::copy_few<sizeof staged / 2, sizeof(T)>(to, staged, count * sizeof(T));
  }
}

}  // namespace tarn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
