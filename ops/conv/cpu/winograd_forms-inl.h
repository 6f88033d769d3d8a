// Winograd's transforms of a line, and of a square, with vectors across channels.

#if defined(TARN_OPS_CONV_CPU_WINOGRAD_FORMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_CONV_CPU_WINOGRAD_FORMS_INL_H
#undef TARN_OPS_CONV_CPU_WINOGRAD_FORMS_INL_H
#else
#define TARN_OPS_CONV_CPU_WINOGRAD_FORMS_INL_H
#endif

#include <hwy/highway.h>

#include "ops/matmul/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {

template <int Count>
struct Line {
  Vector at[Count];
};

HWY_INLINE Vector times(float factor, Vector v) { return hn::Set(Floats(), factor) * v; }
HWY_INLINE Vector plus(Vector sum, float factor, Vector v) {
  return hn::MulAdd(hn::Set(Floats(), factor), v, sum);
}
HWY_INLINE Vector minus(Vector sum, float factor, Vector v) {
  return hn::NegMulAdd(hn::Set(Floats(), factor), v, sum);
}

/// Along one axis, with the points 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int outputs = 2;

  static HWY_INLINE Line<4> input(const Line<4>& line) {
    const auto& x = line.at;
    return {x[0] - x[2], x[1] + x[2], x[2] - x[1], x[3] - x[1]};
  }
  static HWY_INLINE Line<4> weights(const Line<3>& line) {
    const auto& w = line.at;
    const Vector even = w[0] + w[2];
    return {w[0], times(0.5F, even + w[1]), times(0.5F, even - w[1]), w[2]};
  }
  static HWY_INLINE Line<2> output(const Line<4>& line) {
    const auto& m = line.at;
    return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
  }
};

/// With the points 0, p, -p, q, -q and infinity. These round less than the usual 1 and 2.
struct FourOutputs {
  static constexpr int outputs = 4;
  static constexpr float p = 0.625F, q = 1.5F, pp = p * p, qq = q * q;
  static constexpr float at_p = 1 / (2 * pp * (pp - qq)), at_q = 1 / (2 * qq * (qq - pp));

  static HWY_INLINE Line<6> input(const Line<6>& line) {
    const auto& x = line.at;
    const Vector p_even = minus(x[4], qq, x[2]), p_odd = minus(x[3], qq, x[1]);
    const Vector q_even = minus(x[4], pp, x[2]), q_odd = minus(x[3], pp, x[1]);
    return {minus(p_even, pp, minus(x[2], qq, x[0])),
            plus(p_even, p, p_odd),
            minus(p_even, p, p_odd),
            plus(q_even, q, q_odd),
            minus(q_even, q, q_odd),
            minus(minus(x[5], qq, x[3]), pp, p_odd)};
  }
  static HWY_INLINE Line<6> weights(const Line<3>& line) {
    const auto& w = line.at;
    const Vector p_even = times(at_p, plus(w[0], pp, w[2])),
                 q_even = times(at_q, plus(w[0], qq, w[2]));
    return {times(1 / (pp * qq), w[0]),    plus(p_even, at_p * p, w[1]),
            minus(p_even, at_p * p, w[1]), plus(q_even, at_q * q, w[1]),
            minus(q_even, at_q * q, w[1]), w[2]};
  }
  static HWY_INLINE Line<4> output(const Line<6>& line) {
    const auto& m = line.at;
    const Vector p_even = m[1] + m[2], p_odd = m[1] - m[2];
    const Vector q_even = m[3] + m[4], q_odd = m[3] - m[4];
    return {m[0] + p_even + q_even, plus(times(p, p_odd), q, q_odd),
            plus(times(pp, p_even), qq, q_even), plus(plus(m[5], pp * p, p_odd), qq * q, q_odd)};
  }

  /// The transpose of `output`.
  static HWY_INLINE Line<6> output_gradient(const Line<4>& line) {
    const auto& y = line.at;
    const Vector p_even = plus(y[0], pp, y[2]), p_odd = plus(y[1], pp, y[3]);
    const Vector q_even = plus(y[0], qq, y[2]), q_odd = plus(y[1], qq, y[3]);
    return {y[0],
            plus(p_even, p, p_odd),
            minus(p_even, p, p_odd),
            plus(q_even, q, q_odd),
            minus(q_even, q, q_odd),
            y[3]};
  }
  /// The transpose of `weights`.
  static HWY_INLINE Line<3> weights_gradient(const Line<6>& line) {
    const auto& m = line.at;
    const Vector p_even = times(at_p, m[1] + m[2]), q_even = times(at_q, m[3] + m[4]);
    return {plus(p_even + q_even, 1 / (pp * qq), m[0]),
            plus(times(at_p * p, m[1] - m[2]), at_q * q, m[3] - m[4]),
            plus(plus(m[5], pp, p_even), qq, q_even)};
  }
};

/// Applies `Transform` down the columns of a square that `load(row, column)` gives, and then along
/// the first `rows` rows, each of which goes to `store(row, line)`.
template <auto Transform, int From, class Load, class Store>
HWY_INLINE void along_both_axes(std::int64_t rows, const Load& load, const Store& store) {
  constexpr int count = sizeof Transform(Line<From>()) / sizeof(Vector);
  Line<From> halfway[count];
#pragma GCC unroll 6
  for (int column = 0; column < From; ++column) {
    Line<From> line;
#pragma GCC unroll 6
    for (int row = 0; row < From; ++row) line.at[row] = load(row, column);
    const Line<count> result = Transform(line);
#pragma GCC unroll 6
    for (int row = 0; row < count; ++row) halfway[row].at[column] = result.at[row];
  }
  for (int row = 0; row < rows; ++row) store(row, Transform(halfway[row]));
}

template <int Count>
HWY_INLINE void store_points(const Line<Count>& line, int row, float* points, std::int64_t step) {
#pragma GCC unroll 6
  for (int i = 0; i < Count; ++i)
    hn::StoreU(line.at[i], Floats(), points + (row * Count + i) * step);
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
