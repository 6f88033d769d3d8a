#include "ops/norm/cpu/microkernels.h"

#include <algorithm>

#include "ops/floating.h"
#include "ops/norm/formulas.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/norm/cpu/microkernels.cc"
#include <hwy/foreach_target.h>

#include "ops/norm/cpu/cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::norms::cpu::HWY_NAMESPACE {

// Sums are taken in the lanes' type over short runs, and then added to totals of doubles. A forward
// run has a centre of its own, near its mean, so that its squares hold little but the variance.
constexpr std::int64_t run_along_row = 4096;
constexpr std::int64_t run_down_column = 256;
/// How many rows a column's sums stay in registers for.
constexpr std::int64_t rows_at_once = 8;
constexpr std::int64_t strip_width = 1024;

template <class T, Along along, class Formula>
HWY_FLATTEN void map(const Block& given) {
  const Block block = given;
  for (std::int64_t row = 0; row < block.rows; ++row) {
    const Terms<T> of_row = Terms<T>::of_row(block, along == Along::rows ? row : 0);
    for_each_vector(Tag<T>(), 0, block.width, [&](std::int64_t column, auto extent) HWY_ATTR {
      const Cell<T, decltype(extent)> cell{block, row, column, extent};
      cell.store(Formula::of(cell, along == Along::rows ? of_row : Terms<T>::from(block, column)));
    });
  }
}

/// The sums of one row from column `begin` to `end`.
template <class T, class Summand>
HWY_INLINE Sums sum_along(const Block& block, std::int64_t row, std::int64_t begin,
                          std::int64_t end, const Terms<T>& terms) {
  constexpr std::int64_t step = lanes<T>;
  const auto add = [&](Pair<T>& sums, std::int64_t column, auto extent) HWY_ATTR {
    Summand::add(sums, Cell<T, decltype(extent)>{block, row, column, extent}, terms);
  };
  Pair<T> a, b, c, d;
  for (; begin + 4 * step <= end; begin += 4 * step) {
    add(a, begin, Whole());
    add(b, begin + step, Whole());
    add(c, begin + 2 * step, Whole());
    add(d, begin + 3 * step, Whole());
  }
  for_each_vector(Tag<T>(), begin, end,
                  [&](std::int64_t column, auto extent) HWY_ATTR { add(a, column, extent); });
  return {hn::GetLane(hn::SumOfLanes(Tag<T>(), (a.first + b.first) + (c.first + d.first))),
          hn::GetLane(hn::SumOfLanes(Tag<T>(), (a.second + b.second) + (c.second + d.second)))};
}

/// Turns the forward sums of `count` elements into those around a centre that is `by` lower.
template <class V>
HWY_INLINE void move_centre(V& first, V& second, V count, V by) {
  const V moved = first + count * by;
  second = second + by * (first + moved);
  first = moved;
}

template <class T, class Summand>
HWY_FLATTEN void sum_rows(const Block& given) {
  const Block block = given;
  for (std::int64_t begin = 0; begin < block.width; begin += run_along_row) {
    const std::int64_t end = std::min(begin + run_along_row, block.width);
    const auto count = static_cast<double>(end - begin);
    const double weight = 1 / count;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      Terms<T> terms = Terms<T>::of_row(block, row);
      double moved = 0;
      if constexpr (std::is_same_v<Summand, Deviations>) {
        const double shared = hn::GetLane(terms.centre);
        const auto own = static_cast<Lane<T>>(
            shared + sum_along<T, Summand>(block, row, begin, end, terms).first * weight);
        terms.centre = hn::Set(Tag<T>(), own);
        moved = own - shared;
      }
      Sums sums = sum_along<T, Summand>(block, row, begin, end, terms);
      if constexpr (std::is_same_v<Summand, Deviations>) {
        move_centre(sums.first, sums.second, count, moved);
      }
      block.firsts[row] += sums.first;
      block.seconds[row] += sums.second;
    }
  }
}

/// The sums of some columns over a run of rows.
template <class L>
struct Strip {
  std::int64_t begin;
  std::int64_t end;
  HWY_ALIGN L centres[strip_width];
  HWY_ALIGN L firsts[strip_width];
  HWY_ALIGN L seconds[strip_width];

  /// `centred_rows` is the length of the run if it has its own centres, and otherwise 0.
  HWY_NOINLINE void add_to_totals(const Block& block, std::int64_t centred_rows) const {
    const Tag<double> d;
    const L* const shared = static_cast<const L*>(block.terms) + centre * block.term_stride;
    const auto count = hn::Set(d, static_cast<double>(centred_rows));
    for_each_vector(d, begin, end, [&](std::int64_t column, auto extent) HWY_ATTR {
      auto first = simd::load_as(d, firsts + (column - begin));
      auto second = simd::load_as(d, seconds + (column - begin));
      if (centred_rows > 0) {
        move_centre(first, second, count,
                    simd::load_as(d, centres + (column - begin)) - extent.load(d, shared + column));
      }
      extent.store(d, extent.load(d, block.firsts + column) + first, block.firsts + column);
      extent.store(d, extent.load(d, block.seconds + column) + second, block.seconds + column);
    });
  }
};

/// Gives each column the mean of its first few rows from `top` as its centre.
template <class T>
HWY_INLINE void choose_centres(const Block& block, std::int64_t top, Strip<Lane<T>>& strip) {
  const Tag<T> d;
  const std::int64_t count = std::min(rows_at_once, block.rows - top);
  const auto weight = hn::Set(d, 1 / static_cast<Lane<T>>(count));
  for_each_vector(d, strip.begin, strip.end, [&](std::int64_t column, auto extent) HWY_ATTR {
    const Terms<T> terms = Terms<T>::from(block, column);
    Pair<T> sums;
    for (std::int64_t row = top; row < top + count; ++row) {
      Deviations::add(sums, Cell<T, decltype(extent)>{block, row, column, extent}, terms);
    }
    hn::Store(hn::MulAdd(sums.first, weight, terms.centre), d,
              strip.centres + (column - strip.begin));
  });
}

template <class T, Along along, class Summand>
HWY_INLINE void sum_strip(const Block& block, std::int64_t top, std::int64_t bottom,
                          Strip<Lane<T>>& strip) {
  const Tag<T> d;
  for (std::int64_t first = top; first < bottom; first += rows_at_once) {
    const std::int64_t last = std::min(first + rows_at_once, bottom);
    for_each_vector(d, strip.begin, strip.end, [&](std::int64_t column, auto extent) HWY_ATTR {
      const std::int64_t at = column - strip.begin;
      Terms<T> terms = Terms<T>::from(block, along == Along::columns ? column : 0);
      if (std::is_same_v<Summand, Deviations>) terms.centre = hn::Load(d, strip.centres + at);
      Pair<T> sums;
      for (std::int64_t row = first; row < last; ++row) {
        Summand::add(sums, Cell<T, decltype(extent)>{block, row, column, extent},
                     along == Along::columns ? terms : Terms<T>::of_row(block, row));
      }
      if (first != top) {
        sums.first += hn::Load(d, strip.firsts + at);
        sums.second += hn::Load(d, strip.seconds + at);
      }
      hn::Store(sums.first, d, strip.firsts + at);
      hn::Store(sums.second, d, strip.seconds + at);
    });
  }
}

/// The totals are for each column, and `along` says what the terms are for.
template <class T, Along along, class Summand>
HWY_FLATTEN void sum_columns(const Block& given) {
  constexpr bool has_own_centres = std::is_same_v<Summand, Deviations>;
  const Block block = given;
  Strip<Lane<T>> strip;
  for (std::int64_t top = 0; top < block.rows; top += run_down_column) {
    const std::int64_t bottom = std::min(top + run_down_column, block.rows);
    for (strip.begin = 0; strip.begin < block.width; strip.begin = strip.end) {
      strip.end = std::min(strip.begin + strip_width, block.width);
      if constexpr (has_own_centres) choose_centres<T>(block, top, strip);
      sum_strip<T, along, Summand>(block, top, bottom, strip);
      strip.add_to_totals(given, has_own_centres ? bottom - top : 0);
    }
  }
}

template <class T>
constexpr Microkernels kernels_for{
    HWY_TARGET,
    {sum_rows<T, Deviations>, map<T, Along::rows, Normalised>, sum_rows<T, Products<Gated>>,
     map<T, Along::rows, Corrected<Gated>>},
    {sum_columns<T, Along::columns, Deviations>, map<T, Along::columns, Normalised>,
     sum_columns<T, Along::columns, Products<Gated>>, map<T, Along::columns, Corrected<Gated>>},
    {sum_rows<T, Deviations>, map<T, Along::rows, LayerNormalised>, sum_rows<T, Products<Scaled>>,
     map<T, Along::rows, Corrected<Scaled>>},
    sum_columns<T, Along::rows, ParameterGradients>};

const Microkernels* table(DType dtype) {
  return visit_floating(dtype, []<class T>(std::type_identity<T>) { return &kernels_for<T>; });
}

}  // namespace tarn::norms::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::norms::cpu {

HWY_EXPORT(table);

const Microkernels& microkernels(DType dtype) { return *HWY_DYNAMIC_DISPATCH(table)(dtype); }

}  // namespace tarn::norms::cpu
#endif
