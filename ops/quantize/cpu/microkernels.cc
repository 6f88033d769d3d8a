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

/// Sets each element of `y` to `formula(x, scale, zero)`.
template <class From, class To, class Formula>
HWY_INLINE void map(const From* x, Scales given, To* y, std::int64_t count,
                    const Formula& formula) {
  const Floats first_scale = hn::Set(d, *given.scales);
  const Floats first_zero = hn::Set(d, *given.zeros);
  simd::for_each_vector(d, 0, count, [&](std::int64_t i, auto extent) HWY_ATTR {
    const Floats scale = given.repeat ? first_scale : extent.load(d, given.scales + i);
    const Floats zero = given.repeat ? first_zero : extent.load(d, given.zeros + i);
    extent.store(d, formula(extent.load(d, x + i), scale, zero), y + i);
  });
}

template <class Integer>
HWY_FLATTEN void quantize(const float* x, Scales scales, void* y, std::int64_t count) {
  map(x, scales, static_cast<Integer*>(y), count,
      [](Floats value, Floats scale, Floats zero)
          HWY_ATTR { return hn::Round(value / scale) + zero; });
}

template <class Integer>
HWY_FLATTEN void dequantize(const void* x, Scales scales, float* y, std::int64_t count) {
  map(static_cast<const Integer*>(x), scales, y, count,
      [](Floats value, Floats scale, Floats zero) HWY_ATTR { return (value - zero) * scale; });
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
