// The element-wise steps of Lp pooling.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/lp.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <limits>

#include "core/simd/convert-inl.h"
#include "core/simd/math-inl.h"
#include "ops/pooling/cpu/micro/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

namespace math = simd::HWY_NAMESPACE;

template <class Lane, bool SignedCube>
struct Steps {
  using D = hn::ScalableTag<Lane>;
  using V = hn::Vec<D>;
  using Limits = std::numeric_limits<Lane>;

  static HWY_NOINLINE V any_power(V base, double exponent) {
    return math::exp(D(), math::log(D(), base) * math::constant(D(), exponent));
  }

  /// Float lanes meet only the exponents that have a shortcut.
  static HWY_INLINE V power(V base, double exponent) {
    if (exponent == 1) return base;
    if (exponent == 2) return base * base;
    if (exponent == 0.5) return hn::Sqrt(base);
    if constexpr (std::is_same_v<Lane, double>) {
      if (exponent == 3) return base * base * base;
      if (exponent != 0) return any_power(base, exponent);
    }
    return hn::Set(D(), 1);
  }

  static HWY_INLINE V nan_where(hn::Mask<D> mask, V value) {
    return hn::Or(value, hn::VecFromMask(D(), mask));
  }

  /// NaN where `result` has lost digits to underflow, though `source` is not zero.
  static HWY_INLINE V unless_underflowed(V result, V source) {
    const auto is_tiny = hn::Abs(result) < hn::Set(D(), Limits::min());
    return nan_where(hn::AndNot(source == hn::Zero(D()), is_tiny), result);
  }

  template <LpStep Step>
  static HWY_INLINE V apply(V a, V b, double p) {
    const D d;
    if constexpr (Step == LpStep::power) {
      const V result = power(hn::Abs(a), p);
      return unless_underflowed(SignedCube ? hn::CopySignToAbs(result, a) : result, a);
    } else if constexpr (Step == LpStep::root) {
      return hn::CopySignToAbs(power(hn::Abs(a), 1 / p), a);
    } else if constexpr (Step == LpStep::weight) {
      // In this range, an |x|^(p-1) that underflows is too small against it to count.
      const Lane limit = std::is_same_v<Lane, float> ? 0x1p40F : Lane(0x1p300);
      const V scale = power(hn::Abs(b), p - 1);
      const auto is_extreme = hn::Or(scale > hn::Set(d, limit), scale < hn::Set(d, 1 / limit));
      return hn::IfThenZeroElse(b == hn::Zero(d),
                                nan_where(is_extreme, unless_underflowed(a / scale, a)));
    } else {
      const V size = hn::IfThenZeroElse(b == hn::Zero(d), power(hn::Abs(b), p - 1));
      return a * (SignedCube ? size : hn::CopySignToAbs(size, b));
    }
  }

  template <LpStep Step>
  static void run(const Instruction& instruction, const Batch& batch) {
    const D d;
    const double p = instruction.scalar;
    auto all_finite = hn::FirstN(d, hn::Lanes(d));
    for_each_vector(d, instruction, batch,
                    [&](const Pointers& row, std::int64_t i, auto... count) HWY_ATTR {
                      const V a = math::load_as(d, as<Lane>(row[input]) + i, count...);
                      V b = a;
                      if constexpr (Step == LpStep::weight || Step == LpStep::gradient) {
                        b = math::load_as(d, as<Lane>(row[second_input]) + i, count...);
                      }
                      const V result = apply<Step>(a, b, p);
                      all_finite = hn::And(all_finite, hn::IsFinite(result));
                      math::store_as(d, result, as<Lane>(row[output]) + i, count...);
                    });
    if constexpr (Step == LpStep::root || Step == LpStep::gradient) {
      if (!hn::AllTrue(d, all_finite)) *as<Lane>(batch.pointers[second_output]) = 1;
    }
  }

  static Microkernel pick(LpStep step) {
    switch (step) {
      case LpStep::power: return run<LpStep::power>;
      case LpStep::root: return run<LpStep::root>;
      case LpStep::weight: return run<LpStep::weight>;
      default: return run<LpStep::gradient>;
    }
  }
};

Microkernel pick_lp(LpStep step, DType lane, bool is_signed_cube) {
  if (lane == DType::float32) return Steps<float, false>::pick(step);
  return is_signed_cube ? Steps<double, true>::pick(step) : Steps<double, false>::pick(step);
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_lp);

Microkernel lp_kernel(LpStep step, DType lane, bool is_signed_cube) {
  return HWY_DYNAMIC_DISPATCH(pick_lp)(step, lane, is_signed_cube);
}

}  // namespace tarn::pooling::cpu
#endif
