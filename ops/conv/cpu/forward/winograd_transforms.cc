#include "ops/conv/cpu/forward/winograd_transforms.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu/forward/winograd_transforms.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/matmul/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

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
    constexpr float at_p = 1 / (2 * pp * (pp - qq)), at_q = 1 / (2 * qq * (qq - pp));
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
};

/// Applies `transform` down the columns of a square that `load(row, column)` gives, and then along
/// the first `rows` rows, each of which goes to `store(row, line)`.
template <int From, int To, class Load, class Store>
HWY_INLINE void along_both_axes(Line<To> (*transform)(const Line<From>&), std::int64_t rows,
                                const Load& load, const Store& store) {
  Line<From> halfway[To];
#pragma GCC unroll 6
  for (int column = 0; column < From; ++column) {
    Line<From> line;
#pragma GCC unroll 6
    for (int row = 0; row < From; ++row) line.at[row] = load(row, column);
    const Line<To> result = transform(line);
#pragma GCC unroll 6
    for (int row = 0; row < To; ++row) halfway[row].at[column] = result.at[row];
  }
  for (int row = 0; row < rows; ++row) store(row, transform(halfway[row]));
}

template <int Count>
HWY_INLINE void store_points(const Line<Count>& line, int row, float* points, std::int64_t step) {
#pragma GCC unroll 6
  for (int i = 0; i < Count; ++i)
    hn::StoreU(line.at[i], Floats(), points + (row * Count + i) * step);
}

template <class Form>
struct Transforms {
  static constexpr int outputs = Form::outputs;
  static constexpr int side = outputs + 2;

  static HWY_FLATTEN void input(const float* const* cells, std::int64_t channels, float* points,
                                std::int64_t point_step) {
    for (std::int64_t start = 0; start < channels; start += lanes) {
      const std::int64_t at = std::min(start, channels - lanes);
      along_both_axes(
          Form::input, side,
          [&](int row, int column)
              HWY_ATTR { return hn::LoadU(Floats(), cells[row * side + column] + at); },
          [&](int row, const Line<side>& line)
              HWY_ATTR { store_points(line, row, points + at, point_step); });
    }
  }

  static HWY_FLATTEN void weights(const float* taps, std::int64_t count, float* points,
                                  std::int64_t point_step) {
    for (std::int64_t at = 0; at < count; at += lanes) {
      along_both_axes(
          Form::weights, side,
          [&](int row, int column)
              HWY_ATTR { return hn::LoadU(Floats(), taps + (row * 3 + column) * count + at); },
          [&](int row, const Line<side>& line)
              HWY_ATTR { store_points(line, row, points + at, point_step); });
    }
  }

  static HWY_INLINE void output_vector(const float* points, std::int64_t point_step,
                                       const OutputTile& tile, std::int64_t at,
                                       std::int64_t count) {
    along_both_axes(
        Form::output, tile.rows,
        [&](int row, int column) HWY_ATTR {
          return hn::LoadU(Floats(), points + (row * side + column) * point_step + at);
        },
        [&](int row, const Line<outputs>& line) HWY_ATTR {
#pragma GCC unroll 4
          for (int column = 0; column < outputs; ++column) {
            if (column >= tile.columns) break;
            const std::int64_t cell = row * tile.row_step + column;
            store_up_to(finished(line.at[column], tile.epilogue, cell, at, count),
                        tile.y + cell * tile.cell_step + at, count);
          }
        });
  }

  static HWY_FLATTEN void output(const float* points, std::int64_t point_step,
                                 const OutputTile& where) {
    // A copy, which no store can change.
    const OutputTile tile = where;
    std::int64_t at = 0;
    for (; at + lanes <= tile.channels; at += lanes)
      output_vector(points, point_step, tile, at, lanes);
    if (at < tile.channels) output_vector(points, point_step, tile, at, tile.channels - at);
  }

  static WinogradTransforms all() { return {input, weights, output}; }
};

}  // namespace

WinogradTransforms target_winograd_transforms(Algorithm algorithm) {
  return algorithm == Algorithm::winograd4 ? Transforms<FourOutputs>::all()
                                           : Transforms<TwoOutputs>::all();
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::cpu {

HWY_EXPORT(target_winograd_transforms);

WinogradTransforms winograd_transforms(Algorithm algorithm) {
  return HWY_DYNAMIC_DISPATCH(target_winograd_transforms)(algorithm);
}

}  // namespace tarn::cpu
#endif
