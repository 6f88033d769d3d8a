// What the normalisations compute on one vector of a Block. microkernels.cc has the loops.

#if defined(TARN_OPS_NORM_CPU_CELLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_NORM_CPU_CELLS_INL_H
#undef TARN_OPS_NORM_CPU_CELLS_INL_H
#else
#define TARN_OPS_NORM_CPU_CELLS_INL_H
#endif

#include "core/simd/extent-inl.h"
#include "ops/norm/cpu/microkernels.h"
#include "ops/norm/formulas.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::norms::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;
using simd::for_each_vector;
using simd::Whole;

template <class T>
using Lane = std::conditional_t<std::is_same_v<T, double>, double, float>;
template <class T>
using Tag = hn::CappedTag<Lane<T>, most_lanes>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());

/// What a block has one set of terms for.
enum class Along : std::uint8_t { rows, columns };

/// The compiler drops the loads of those that a formula does not use.
template <class T>
struct Terms {
  Vector<T> centre, factor, offset, slope, shift;

  static HWY_INLINE Terms of_row(const Block& block, std::int64_t row) {
    return read(block, row, [](const Lane<T>* at) HWY_ATTR { return hn::Set(Tag<T>(), *at); });
  }
  static HWY_INLINE Terms from(const Block& block, std::int64_t column) {
    return read(block, column, [](const Lane<T>* at) HWY_ATTR { return hn::LoadU(Tag<T>(), at); });
  }

  template <class Load>
  static HWY_INLINE Terms read(const Block& block, std::int64_t index, const Load& load) {
    const Lane<T>* const at = static_cast<const Lane<T>*>(block.terms) + index;
    const std::int64_t step = block.term_stride;
    return {load(at + Term::centre * step), load(at + Term::factor * step),
            load(at + Term::offset * step), load(at + Term::slope * step),
            load(at + Term::shift * step)};
  }
};

/// Sums, lane by lane.
template <class T>
struct Pair {
  Vector<T> first, second;

  HWY_INLINE Pair() : first(hn::Zero(Tag<T>())), second(first) {}
  HWY_INLINE void add(Vector<T> value, Vector<T> times) {
    first += value;
    second = hn::MulAdd(value, times, second);
  }
};

template <class T, class Extent>
struct Cell {
  const Block& block;
  std::int64_t row;
  std::int64_t column;
  Extent extent;

  HWY_INLINE Vector<T> load(const void* matrix) const {
    return extent.load(Tag<T>(), static_cast<const T*>(matrix) + row * block.stride + column);
  }
  HWY_INLINE Vector<T> of_column(const void* vector) const {
    return extent.load(Tag<T>(), static_cast<const T*>(vector) + column);
  }
  HWY_INLINE Vector<T> centred(const Terms<T>& terms) const { return load(block.x) - terms.centre; }
  HWY_INLINE Vector<T> affine(const Terms<T>& terms) const {
    return hn::MulAdd(centred(terms), terms.factor, terms.offset);
  }
  HWY_INLINE void store(Vector<T> value) const {
    if (HWY_UNLIKELY(block.adds)) value += load(block.result);
    extent.store(Tag<T>(), value, static_cast<T*>(block.result) + row * block.stride + column);
  }
};

struct Normalised {
  template <class T, class Extent>
  static HWY_INLINE Vector<T> of(const Cell<T, Extent>& cell, const Terms<T>& terms) {
    Vector<T> y = cell.affine(terms);
    if (cell.block.other != nullptr) y += cell.load(cell.block.other);
    return cell.block.relu ? hn::IfThenZeroElse(y < hn::Zero(Tag<T>()), y) : y;
  }
};

struct LayerNormalised {
  template <class T, class Extent>
  static HWY_INLINE Vector<T> of(const Cell<T, Extent>& cell, const Terms<T>& terms) {
    return hn::MulAdd(cell.centred(terms) * terms.factor, cell.of_column(cell.block.scale),
                      cell.of_column(cell.block.bias));
  }
};

/// dy, taken back through the ReLU if there is one. Its input is cheaper to compute than to read.
struct Gated {
  template <class T, class Extent>
  static HWY_INLINE Vector<T> of(const Cell<T, Extent>& cell, const Terms<T>& terms) {
    const Vector<T> dy = cell.load(cell.block.other);
    return cell.block.relu ? hn::IfThenZeroElse(cell.affine(terms) <= hn::Zero(Tag<T>()), dy) : dy;
  }
};

/// dy, taken back through a layer norm's scale.
struct Scaled {
  template <class T, class Extent>
  static HWY_INLINE Vector<T> of(const Cell<T, Extent>& cell, const Terms<T>&) {
    return cell.load(cell.block.other) * cell.of_column(cell.block.scale);
  }
};

/// dx.
template <class Gradient>
struct Corrected {
  template <class T, class Extent>
  static HWY_INLINE Vector<T> of(const Cell<T, Extent>& cell, const Terms<T>& terms) {
    return hn::MulAdd(Gradient::of(cell, terms), terms.factor,
                      hn::MulAdd(cell.centred(terms), terms.slope, terms.shift));
  }
};

/// The forward Sums.
struct Deviations {
  template <class T, class Extent>
  static HWY_INLINE void add(Pair<T>& sums, const Cell<T, Extent>& cell, const Terms<T>& terms) {
    const Vector<T> deviation = cell.extent.keep(Tag<T>(), cell.centred(terms));
    sums.add(deviation, deviation);
  }
};

/// The backward Sums.
template <class Gradient>
struct Products {
  template <class T, class Extent>
  static HWY_INLINE void add(Pair<T>& sums, const Cell<T, Extent>& cell, const Terms<T>& terms) {
    sums.add(Gradient::of(cell, terms), cell.centred(terms));
  }
};

/// Those of a layer norm's bias and scale.
struct ParameterGradients {
  template <class T, class Extent>
  static HWY_INLINE void add(Pair<T>& sums, const Cell<T, Extent>& cell, const Terms<T>& terms) {
    sums.add(cell.load(cell.block.other), cell.centred(terms) * terms.factor);
  }
};

}  // namespace tarn::norms::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
