#include "ops/shape/cpu/row_sums.h"

#include <span>

#include "ops/floating.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/shape/cpu/row_sums.cc"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "core/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::shapes::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using simd::HWY_NAMESPACE::load_as;
using simd::HWY_NAMESPACE::store_as;

/// One row of dx, and the rows of dy that flow into it.
template <class T>
struct Row {
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  const T* dy;
  T* dx;
  std::span<const std::int64_t> positions;
  std::int64_t inner;
  bool adds;

  /// Sums `Vectors` vectors from `column` on. A `count` shortens the only one.
  template <int Vectors, class D, class... Count>
  HWY_INLINE void sum_columns(D d, std::int64_t column, Count... count) const {
    const std::size_t lanes = hn::Lanes(d);
    hn::Vec<D> sums[Vectors];
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) {
      sums[i] = adds ? load_as(d, dx + column + i * lanes, count...) : hn::Zero(d);
    }
    for (const std::int64_t position : positions) {
      const T* const from = dy + position * inner + column;
#pragma GCC unroll 4
      for (int i = 0; i < Vectors; ++i) {
        sums[i] = hn::Add(sums[i], load_as(d, from + i * lanes, count...));
      }
    }
#pragma GCC unroll 4
    for (int i = 0; i < Vectors; ++i) store_as(d, sums[i], dx + column + i * lanes, count...);
  }

  HWY_INLINE void sum() const {
    if (inner == 1) return sum_columns<1>(hn::CappedTag<Sum, 1>(), 0);
    const hn::ScalableTag<Sum> d;
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    std::int64_t column = 0;
    for (; column + 4 * lanes <= inner; column += 4 * lanes) sum_columns<4>(d, column);
    for (; column + lanes <= inner; column += lanes) sum_columns<1>(d, column);
    if (column < inner) sum_columns<1>(d, column, static_cast<std::size_t>(inner - column));
  }
};

template <class T>
void sum_rows(const RowSums sums, std::int64_t begin, std::int64_t end) {
  const GatherPlan& plan = sums.plan;
  const T* dy = static_cast<const T*>(sums.dy) + begin / plan.rows * plan.count * plan.inner;
  T* dx = static_cast<T*>(sums.dx) + begin * plan.inner;
  std::int64_t row = begin % plan.rows;
  for (std::int64_t i = begin; i < end; ++i, dx += plan.inner) {
    const std::span positions(sums.positions + sums.starts[row],
                              sums.positions + sums.starts[row + 1]);
    if (!plan.adds || !positions.empty()) Row<T>{dy, dx, positions, plan.inner, plan.adds}.sum();
    if (++row < plan.rows) continue;
    row = 0;
    dy += plan.count * plan.inner;
  }
}

}  // namespace

RowSummer summer_for_target(DType dtype) {
  return visit_floating(
      dtype, []<class T>(std::type_identity<T>) { return RowSummer{sum_rows<T>, HWY_TARGET}; });
}

}  // namespace tarn::shapes::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::shapes::cpu {

HWY_EXPORT(summer_for_target);

RowSummer row_summer(DType dtype) { return HWY_DYNAMIC_DISPATCH(summer_for_target)(dtype); }

}  // namespace tarn::shapes::cpu
#endif
