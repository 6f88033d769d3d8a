#include "ops/shape/cpu/row_sums.h"

#include <algorithm>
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

/// A run of rows of dx, and where those that flow into it start in dy.
template <class T>
struct Run {
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  const T* dy;
  T* dx;
  std::span<const std::int64_t> positions;
  std::int64_t inner;
  std::int64_t width;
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
    if (width == 1) return sum_columns<1>(hn::CappedTag<Sum, 1>(), 0);
    const hn::ScalableTag<Sum> d;
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    std::int64_t column = 0;
    for (; column + 4 * lanes <= width; column += 4 * lanes) sum_columns<4>(d, column);
    // A last vector may overlap the one before, unless that would add twice.
    const std::int64_t end = adds || width < lanes ? width - lanes + 1 : width;
    for (; column < end; column += lanes) sum_columns<1>(d, std::min(column, width - lanes));
    if (column < width) sum_columns<1>(d, column, static_cast<std::size_t>(width - column));
  }
};

template <class T>
void sum_rows(const RowSums sums, std::int64_t begin, std::int64_t end) {
  const GatherPlan& plan = sums.plan;
  const T* dy = static_cast<const T*>(sums.dy) + begin / plan.rows * plan.count * plan.inner;
  std::int64_t row = begin % plan.rows;
  while (begin < end) {
    const std::int64_t length = std::min(sums.run_ends[row] - row, end - begin);
    const std::span positions = sums.positions_of(row);
    T* const dx = static_cast<T*>(sums.dx) + begin * plan.inner;
    if (!plan.adds || !positions.empty()) {
      Run<T>{dy, dx, positions, plan.inner, length * plan.inner, plan.adds}.sum();
    }
    begin += length;
    row += length;
    if (row < plan.rows) continue;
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
