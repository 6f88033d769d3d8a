// The float32 loops of the microkernels. vector_rows.h says what they do.

#if defined(TARN_OPS_ELEMENTWISE_CPU_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_OPS_ELEMENTWISE_CPU_LOOPS_INL_H
#undef TARN_OPS_ELEMENTWISE_CPU_LOOPS_INL_H
#else
#define TARN_OPS_ELEMENTWISE_CPU_LOOPS_INL_H
#endif

#include "core/simd/convert-inl.h"
#include "ops/elementwise/cpu/floats-inl.h"
#include "ops/elementwise/cpu/rows.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::elementwise::cpu::HWY_NAMESPACE {

/// Reads one input, row by row. An element that repeats is read from a vector full of it, so that
/// one loop serves every way to broadcast.
class Reader {
 public:
  Reader(const RowInput& input, bool repeats, float* spare)
      : next_row_(static_cast<const float*>(input.data)),
        row_stride_(input.row_stride),
        plane_skip_(input.plane_skip),
        column_mask_(repeats ? 0 : -1),
        spare_(spare) {}

  void start_row(bool ends_plane) {
    row_ = next_row_;
    next_row_ += row_stride_ + (ends_plane ? plane_skip_ : 0);
    if (column_mask_ != 0) return;
    hn::Store(hn::Set(df, *row_), df, spare_);
    row_ = spare_;
  }
  Floats at(std::int64_t column) const { return hn::LoadU(df, row_ + (column & column_mask_)); }
  /// The last vector of a row, or as much of one as the row has.
  Floats last(std::int64_t columns) const {
    if (columns >= lanes || column_mask_ == 0) return at(columns - lanes);
    return simd::load_as(df, row_, static_cast<std::size_t>(columns));
  }

 private:
  const float* next_row_;
  const float* row_ = nullptr;
  std::int64_t row_stride_;
  std::int64_t plane_skip_;
  std::int64_t column_mask_;
  float* spare_;
};

template <auto Op, int Unroll, class... Readers>
void run_readers(const Rows& work, Readers... readers) {
  const Coefficients<Floats> c{Floats(work.coefficients.alpha), Floats(work.coefficients.beta)};
  const std::int64_t columns = work.columns;
  const std::int64_t body = columns - lanes;
  auto* output = static_cast<float*>(work.output);
  const std::int64_t rows_in_plane = work.rows_in_plane;
  for (std::int64_t row = work.rows, left = rows_in_plane; row > 0; --row, output += columns) {
    const bool ends_plane = --left == 0;
    if (ends_plane) left = rows_in_plane;
    (readers.start_row(ends_plane), ...);
    // The last vector overlaps the others, so it is read before they overwrite an input.
    const Floats last = evaluate<Op>(c, readers.last(columns)...);
    const auto compute = [&](std::int64_t column) {
      hn::StoreU(evaluate<Op>(c, readers.at(column)...).raw, df, output + column);
    };
    std::int64_t done = 0;
    if constexpr (Unroll > 1) {
      for (; done + (Unroll - 1) * lanes < body; done += Unroll * lanes) {
#pragma GCC unroll 4
        for (int i = 0; i < Unroll; ++i) compute(done + i * lanes);
      }
    }
    for (; done < body; done += lanes) compute(done);
    if (body >= 0) {
      hn::StoreU(last.raw, df, output + body);
    } else {
      simd::store_as(df, last.raw, output, static_cast<std::size_t>(columns));
    }
  }
}

template <auto Op, int... Operand>
HWY_FLATTEN void run_rows(const Rows& work) {
  HWY_ALIGN float spare[sizeof...(Operand)][lanes];
  run_readers<Op, 1>(work,
                     Reader(work.inputs[Operand], work.inputs[Operand].repeats, spare[Operand])...);
}

/// As `run_rows`, but each usual way to broadcast becomes an unrolled loop without masks.
template <BinaryOp Op>
HWY_FLATTEN void run_arithmetic(const Rows& work) {
  const auto run = [&](bool a_repeats, bool b_repeats) {
    HWY_ALIGN float a_spare[lanes];
    HWY_ALIGN float b_spare[lanes];
    run_readers<Op, 4>(work, Reader(work.inputs[0], a_repeats, a_spare),
                       Reader(work.inputs[1], b_repeats, b_spare));
  };
  if (work.inputs[0].repeats) return run(true, work.inputs[1].repeats);
  return work.inputs[1].repeats ? run(false, true) : run(false, false);
}

inline hn::Vec<FloatTag> pick_lanes(const float* window, const std::int32_t* picks) {
  return hn::TableLookupLanes(hn::LoadU(df, window), hn::SetTableIndices(df, picks));
}

/// Reads an input of an indexed kernel.
template <bool Picks>
struct IndexedReader {
  Floats at(std::size_t vector) const {
    const float* const start = static_cast<const float*>(input.data) + input.vectors[vector];
    return Picks ? pick_lanes(start, input.picks + vector * lanes) : hn::LoadU(df, start);
  }
  Floats part(std::size_t vector, std::size_t count) const {
    if (Picks) return at(vector);
    return simd::load_as(df, static_cast<const float*>(input.data) + input.vectors[vector], count);
  }

  RowInput input;
};

template <BinaryOp Op, class A, class B>
void run_indexed_readers(const Rows& work, A a, B b) {
  auto* const output = static_cast<float*>(work.output);
  const auto whole = static_cast<std::size_t>(work.columns / lanes);
#pragma GCC unroll 2
  for (std::size_t i = 0; i < whole; ++i) {
    hn::StoreU(formula(Is<Op>{}, a.at(i), b.at(i)).raw, df, output + i * lanes);
  }
  if (const auto rest = static_cast<std::size_t>(work.columns % lanes)) {
    const Floats result = formula(Is<Op>{}, a.part(whole, rest), b.part(whole, rest));
    simd::store_as(df, result.raw, output + whole * lanes, rest);
  }
}

template <BinaryOp Op, bool APicks>
void run_indexed_with(const Rows& work) {
  const IndexedReader<APicks> a{work.inputs[0]};
  const RowInput& b = work.inputs[1];
  if (b.picks != nullptr) return run_indexed_readers<Op>(work, a, IndexedReader<true>{b});
  run_indexed_readers<Op>(work, a, IndexedReader<false>{b});
}

template <BinaryOp Op>
HWY_FLATTEN void run_indexed(const Rows& work) {
  if (work.inputs[0].picks != nullptr) return run_indexed_with<Op, true>(work);
  run_indexed_with<Op, false>(work);
}

inline hn::Vec<FloatTag> pick_far_lanes(const float* from, const std::int32_t* picks,
                                        WindowPair pair) {
  const hn::RebindToSigned<FloatTag> di;
  const auto offsets = hn::LoadU(di, picks);
  if (pair.lower < 0) return hn::GatherIndex(df, from, offsets);
  const auto pick = [&](std::int32_t window) HWY_ATTR {
    const auto within = (offsets - hn::Set(di, window)) & hn::Set(di, lanes - 1);
    return hn::TableLookupLanes(hn::LoadU(df, from + window), hn::IndicesFromVec(df, within));
  };
  return hn::IfThenElse(hn::RebindMask(df, offsets < hn::Set(di, pair.upper)), pick(pair.lower),
                        pick(pair.upper));
}

inline void spread(const float* from, const std::int32_t* picks, const std::int32_t* windows,
                   const WindowPair* pairs, float* to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; i += lanes, ++windows) {
    if (HWY_LIKELY(*windows >= 0)) {
      hn::StoreU(pick_lanes(from + *windows, picks + i), df, to + i);
    } else {
      hn::StoreU(pick_far_lanes(from, picks + i, *pairs++), df, to + i);
    }
  }
}

}  // namespace tarn::elementwise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
