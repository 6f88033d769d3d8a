#include "ops/elementwise/cpu/vector_rows.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/elementwise/cpu/vector_rows.cc"
#include <hwy/foreach_target.h>

#include "core/simd/convert-inl.h"
#include "ops/elementwise/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::elementwise::cpu::HWY_NAMESPACE {

static_assert(lanes <= most_lanes);

/// Reads one input, row by row. An element that repeats is read from a vector full of it, so that
/// one loop serves every way to broadcast.
class Reader {
 public:
  Reader(const RowInput& input, float* spare)
      : next_row_(static_cast<const float*>(input.data)),
        row_stride_(input.row_stride),
        column_mask_(input.repeats ? 0 : -1),
        spare_(spare) {}

  void start_row() {
    row_ = next_row_;
    next_row_ += row_stride_;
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
  std::int64_t column_mask_;
  float* spare_;
};

template <auto Op, class... Readers>
void run_readers(const Rows& work, Readers... readers) {
  const Coefficients<Floats> c{Floats(work.coefficients.alpha), Floats(work.coefficients.beta)};
  const std::int64_t columns = work.columns;
  const std::int64_t body = columns - lanes;
  auto* output = static_cast<float*>(work.output);
  for (std::int64_t row = work.rows; row > 0; --row, output += columns) {
    (readers.start_row(), ...);
    // The last vector overlaps the others, so it is read before they overwrite an input.
    const Floats last = evaluate<Op>(c, readers.last(columns)...);
    for (std::int64_t column = 0; column < body; column += lanes) {
      hn::StoreU(evaluate<Op>(c, readers.at(column)...).raw, df, output + column);
    }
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
  run_readers<Op>(work, Reader(work.inputs[Operand], spare[Operand])...);
}

RowKernel float_kernel(Function function) {
  return pick_kernel(function, []<auto Op, int... Operand>(Is<Op>, Operands<Operand...>) {
    return &run_rows<Op, Operand...>;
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
  return conversion_among<float, float16, bfloat16, std::int8_t, std::uint8_t, bool>(from, to);
}

void spread(const float* from, const std::int32_t* offsets, const std::int32_t* windows, float* to,
            std::int64_t count) {
  const hn::RebindToSigned<FloatTag> di;
  for (std::int64_t i = 0; i < count; i += lanes, ++windows) {
    const auto wanted = hn::LoadU(di, offsets + i);
    if (HWY_LIKELY(*windows >= 0)) {
      const auto indices = hn::IndicesFromVec(df, wanted - hn::Set(di, *windows));
      hn::StoreU(hn::TableLookupLanes(hn::LoadU(df, from + *windows), indices), df, to + i);
    } else {
      hn::StoreU(hn::GatherIndex(df, from, wanted), df, to + i);
    }
  }
}

const VectorRows* table() {
  static constexpr VectorRows rows{HWY_TARGET, lanes, float_kernel, conversion, spread};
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
