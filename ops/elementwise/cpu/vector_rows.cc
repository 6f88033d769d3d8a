#include "ops/elementwise/cpu/vector_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/elementwise/cpu/vector_rows.cc"
#include <hwy/foreach_target.h>

#include "core/simd/convert-inl.h"
#include "ops/elementwise/cpu/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::elementwise::cpu::HWY_NAMESPACE {

static_assert(lanes <= most_lanes);

/// The functions that cost less than their loads, and so get loops of their own.
template <auto Op>
constexpr bool is_arithmetic() {
  using enum BinaryOp;
  if constexpr (std::is_same_v<decltype(Op), BinaryOp>) {
    return Op == add || Op == sub || Op == mul || Op == div || Op == maximum || Op == minimum;
  }
  return false;
}

RowKernel float_kernel(Function function) {
  return pick_kernel(function,
                     []<auto Op, int... Operand>(Is<Op>, Operands<Operand...>) -> RowKernel {
                       if constexpr (is_arithmetic<Op>()) {
                         return run_arithmetic<Op>;
                       } else {
                         return run_rows<Op, Operand...>;
                       }
                     });
}

RowKernel indexed_kernel(Function function) {
  return pick_kernel(function, []<auto Op>(Is<Op>, auto) -> RowKernel {
    if constexpr (is_arithmetic<Op>()) return run_indexed<Op>;
    return nullptr;
  });
}

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// Turns what `store_as` would round into what `cast` gives.
template <class To, class D>
hn::Vec<D> before_cast(D d, hn::Vec<D> v) {
  if (std::is_same_v<To, bool>) return hn::IfThenZeroElse(hn::Eq(v, hn::Zero(d)), hn::Set(d, 1));
  return std::is_integral_v<To> ? hn::Trunc(v) : v;
}

template <class Lane, class From, class To>
void convert(const void* source, void* target, std::int64_t count) {
  const hn::ScalableTag<Lane> d;
  const auto* from = static_cast<const Stored<From>*>(source);
  auto* to = static_cast<Stored<To>*>(target);
  const std::size_t step = hn::Lanes(d);
  auto left = static_cast<std::size_t>(count);
  for (; left >= step; left -= step, from += step, to += step) {
    simd::store_as(d, before_cast<To>(d, simd::load_as(d, from)), to);
  }
  if (left > 0) simd::store_as(d, before_cast<To>(d, simd::load_as(d, from, left)), to, left);
}

template <class Lane, class T, class... Others>
Conversion conversion_among(DType from, DType to) {
  if (from == dtype_of<T> && to == dtype_of<Lane>) return convert<Lane, T, Lane>;
  if (from == dtype_of<Lane> && to == dtype_of<T>) return convert<Lane, Lane, T>;
  if constexpr (sizeof...(Others) > 0) return conversion_among<Lane, Others...>(from, to);
  return nullptr;
}

Conversion conversion(DType from, DType to) {
  if (from == DType::float64 || to == DType::float64) {
    return conversion_among<double, float, float16, bfloat16>(from, to);
  }
  return conversion_among<float, float16, bfloat16, std::int8_t, std::int16_t, std::uint8_t, bool>(
      from, to);
}

const VectorRows* table() {
  static constexpr VectorRows rows{HWY_TARGET,     lanes,      float_kernel,
                                   indexed_kernel, conversion, spread};
  return &rows;
}

}  // namespace tarn::elementwise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::elementwise::cpu {

HWY_EXPORT(table);

const VectorRows& vector_rows() { return *HWY_DYNAMIC_DISPATCH(table)(); }

}  // namespace tarn::elementwise::cpu
#endif
