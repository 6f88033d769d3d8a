// An Epilogue on vectors.

#if defined(TARN_OPS_MATMUL_CPU_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_MATMUL_CPU_EPILOGUE_INL_H
#undef TARN_OPS_MATMUL_CPU_EPILOGUE_INL_H
#else
#define TARN_OPS_MATMUL_CPU_EPILOGUE_INL_H
#endif

#include <hwy/highway.h>

#include "core/simd/convert-inl.h"
#include "ops/matmul/cpu/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr std::int64_t lanes = hn::MaxLanes(Floats());

/// Reads a whole vector, or only `count` elements if that is fewer.
HWY_INLINE Vector load_up_to(const float* from, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes)) return hn::LoadU(Floats(), from);
  return simd::load_as(Floats(), from, static_cast<std::size_t>(count));
}

HWY_INLINE void store_up_to(Vector v, float* to, std::int64_t count) {
  if (HWY_LIKELY(count >= lanes)) return hn::StoreU(v, Floats(), to);
  simd::store_as(Floats(), v, to, static_cast<std::size_t>(count));
}

// These keep NaN in `v`. Only on x86 do Min and Max give their second operand if it is NaN.

HWY_INLINE Vector at_least(Vector v, Vector low) {
  return HWY_ARCH_X86 ? hn::Max(low, v) : hn::IfThenElse(v < low, low, v);
}

HWY_INLINE Vector at_most(Vector v, Vector high) {
  return HWY_ARCH_X86 ? hn::Min(high, v) : hn::IfThenElse(v > high, high, v);
}

HWY_INLINE Vector clamped(Vector v, Vector low, Vector high) {
  return at_most(at_least(v, low), high);
}

/// The results for up to `count` sums of one row, from `column` on.
HWY_INLINE Vector finished(Vector sums, const Epilogue& epilogue, std::int64_t row,
                           std::int64_t column, std::int64_t count = lanes) {
  if (epilogue.bias != nullptr) sums += load_up_to(epilogue.bias + column, count);
  if (epilogue.residual != nullptr) {
    sums += load_up_to(epilogue.residual + row * epilogue.residual_row_step + column, count);
  }
  return clamped(sums, hn::Set(Floats(), epilogue.low), hn::Set(Floats(), epilogue.high));
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
