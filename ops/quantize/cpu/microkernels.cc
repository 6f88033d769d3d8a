#include "ops/quantize/cpu/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/quantize/cpu/microkernels.cc"
#include <hwy/foreach_target.h>

#include "core/simd/extent-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::quantization::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> d;
using Floats = hn::Vec<hn::ScalableTag<float>>;

/// Calls `visit(index, extent, scale, zero)` for each vector.
template <class Visit>
HWY_INLINE void with_scales(Scales given, std::int64_t count, const Visit& visit) {
  if (given.repeat) {
    const Floats scale = hn::Set(d, *given.scales);
    const Floats zero = hn::Set(d, *given.zeros);
    simd::for_each_vector(
        d, 0, count, [&](std::int64_t i, auto extent) HWY_ATTR { visit(i, extent, scale, zero); });
  } else {
    simd::for_each_vector(d, 0, count, [&](std::int64_t i, auto extent) HWY_ATTR {
      visit(i, extent, extent.load(d, given.scales + i), extent.load(d, given.zeros + i));
    });
  }
}

template <class Integer>
HWY_FLATTEN void quantize(const float* x, Scales scales, void* y, std::int64_t count) {
  using Bits = std::make_unsigned_t<Integer>;
  const hn::Rebind<Bits, decltype(d)> narrow;
  const hn::RebindToUnsigned<decltype(d)> wide;
  // Floats near this one are whole, so adding it rounds and leaves the integer in the low bits.
  constexpr float origin = 0x1.8p23F;
  const Floats least = hn::Set(d, origin + std::numeric_limits<Integer>::min());
  const Floats most = hn::Set(d, origin + std::numeric_limits<Integer>::max());
  with_scales(scales, count, [&](std::int64_t i, auto extent, Floats scale, Floats zero) HWY_ATTR {
    const Floats steps = extent.load(d, x + i) / scale + hn::Set(d, origin) + zero;
    const Floats kept = hn::IfThenZeroElse(hn::IsNaN(steps), hn::Clamp(steps, least, most));
    extent.store(narrow, hn::TruncateTo(narrow, hn::BitCast(wide, kept)),
                 static_cast<Bits*>(y) + i);
  });
}

template <class Integer>
HWY_FLATTEN void dequantize(const void* x, Scales scales, float* y, std::int64_t count) {
  with_scales(scales, count, [&](std::int64_t i, auto extent, Floats scale, Floats zero) HWY_ATTR {
    extent.store(d, (extent.load(d, static_cast<const Integer*>(x) + i) - zero) * scale, y + i);
  });
}

template <class Integer>
constexpr Microkernels kernels_for{HWY_TARGET, quantize<Integer>, dequantize<Integer>};

Microkernels pick(DType integer) {
  switch (integer) {
    case DType::int8: return kernels_for<std::int8_t>;
    case DType::uint8: return kernels_for<std::uint8_t>;
    case DType::int16: return kernels_for<std::int16_t>;
    case DType::uint16: return kernels_for<std::uint16_t>;
    default: return {HWY_TARGET, nullptr, dequantize<float>};
  }
}

}  // namespace tarn::quantization::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::quantization::cpu {

HWY_EXPORT(pick);

Microkernels microkernels(DType integer) { return HWY_DYNAMIC_DISPATCH(pick)(integer); }

}  // namespace tarn::quantization::cpu
#endif
