#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/resize/cpu/microkernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

#include "core/simd/convert-inl.h"
#include "core/simd/target_name.h"
#include "ops/resize/cpu/pass.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::resizing::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using simd::HWY_NAMESPACE::load_as;
using simd::HWY_NAMESPACE::store_as;

template <class T>
constexpr auto lanes_of = static_cast<std::int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));

/// Stores `value(i)` from element `begin` on. The last vector may overlap the one before. A row
/// that is shorter than a vector gets `value(0, length)`.
template <class T, class Value>
HWY_INLINE void store_row(T* to, std::int64_t begin, std::int64_t length, const Value& value) {
  const hn::ScalableTag<T> d;
  const std::int64_t last = length - lanes_of<T>;
  if (last < 0) {
    const auto count = static_cast<std::size_t>(length);
    return store_as(d, value(0, count), to, count);
  }
#pragma GCC unroll 2
  for (std::int64_t i = begin; i < last; i += lanes_of<T>) hn::StoreU(value(i), d, to + i);
  hn::StoreU(value(last), d, to + last);
}

/// The taps of one cell, over input rows of `length` elements.
template <class T>
struct Cell {
  const T* from;
  std::int64_t first_source;
  std::int64_t length;
  const std::int32_t* sources;
  const T* weights;
  std::int32_t count;

  HWY_INLINE const T* row(std::int32_t tap) const {
    return from + (sources[tap] - first_source) * length;
  }
};

/// Four vectors at a time hide the latency of a long sum.
template <class T>
HWY_INLINE void blend_many(const Cell<T>& cell, T* to) {
  const hn::ScalableTag<T> d;
  constexpr int block = 4;
  std::int64_t done = 0;
  for (; done + block * lanes_of<T> <= cell.length; done += block * lanes_of<T>) {
    hn::Vec<decltype(d)> sums[block];
#pragma GCC unroll 4
    for (auto& sum : sums) sum = hn::Zero(d);
    for (std::int32_t tap = 0; tap < cell.count; ++tap) {
      const T* const row = cell.row(tap) + done;
      const auto weight = hn::Set(d, cell.weights[tap]);
#pragma GCC unroll 4
      for (int v = 0; v < block; ++v) {
        sums[v] = hn::MulAdd(hn::LoadU(d, row + v * lanes_of<T>), weight, sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < block; ++v) hn::StoreU(sums[v], d, to + done + v * lanes_of<T>);
  }
  if (done == cell.length) return;
  store_row(to, done, cell.length, [&](std::int64_t i, auto... few) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (std::int32_t tap = 0; tap < cell.count; ++tap) {
      sum = hn::MulAdd(load_as(d, cell.row(tap) + i, few...), hn::Set(d, cell.weights[tap]), sum);
    }
    return sum;
  });
}

template <class T, bool Copies>
HWY_INLINE void blend_cell(const Cell<T>& cell, T* to) {
  const hn::ScalableTag<T> d;
  if constexpr (Copies) {
    if (cell.count == 0) return void(std::fill_n(to, cell.length, T{}));
    const T* const row = cell.row(0);
    store_row(to, 0, cell.length,
              [&](std::int64_t i, auto... few) HWY_ATTR { return load_as(d, row + i, few...); });
  } else {
    if (cell.count != 2) return blend_many(cell, to);
    const T* const a = cell.row(0);
    const T* const b = cell.row(1);
    const auto a_weight = hn::Set(d, cell.weights[0]);
    const auto b_weight = hn::Set(d, cell.weights[1]);
    store_row(to, 0, cell.length, [&](std::int64_t i, auto... few) HWY_ATTR {
      return hn::MulAdd(load_as(d, b + i, few...), b_weight, load_as(d, a + i, few...) * a_weight);
    });
  }
}

template <class T, bool Copies>
void blend_rows(const Pass& pass, const Work& given) {
  // Copies, because to the compiler a vector store may change anything.
  const Work work = given;
  const std::int64_t length = pass.inner;
  const std::int64_t slice_size = pass.taps.inputs * length;
  const std::int32_t* const starts = pass.taps.starts.data();
  const std::int32_t* const sources = pass.taps.sources.data();
  const T* const weights = static_cast<const T*>(pass.weights.raw_data());
  T* to = static_cast<T*>(work.to);
  for (std::int64_t slice = 0; slice < work.slices; ++slice) {
    const T* const from = static_cast<const T*>(work.from) + slice * slice_size;
    for (std::int64_t cell = work.begin; cell < work.end; ++cell, to += length) {
      const std::int32_t tap = starts[cell];
      blend_cell<T, Copies>(
          {from, work.first_source, length, sources + tap, weights + tap, starts[cell + 1] - tap},
          to);
    }
  }
}

/// `Rows` slices at once share each term's picks and weights.
template <class T, bool Copies, int Rows>
HWY_INLINE void shuffle_slices(const Pass& pass, const Work& work, const T* from, T* to) {
  const hn::ScalableTag<T> d;
  constexpr std::int64_t lanes = lanes_of<T>;
  const std::int64_t inputs = pass.taps.inputs;
  const std::int64_t outputs = pass.taps.outputs();
  const std::int32_t* first_term = pass.first_terms.data() + work.begin / lanes;
  const std::int32_t* const windows = pass.windows.data();
  const auto* const all_picks = static_cast<const hwy::MakeSigned<T>*>(pass.picks.raw_data());
  const T* const all_weights = static_cast<const T*>(pass.weights.raw_data());
  for (std::int64_t left = work.end - work.begin; left > 0; left -= lanes, to += lanes) {
    hn::Vec<decltype(d)> sums[Rows];
#pragma GCC unroll 4
    for (auto& sum : sums) sum = hn::Zero(d);
    for (std::int64_t term = *first_term, end = *++first_term; term < end; ++term) {
      const auto picks = hn::SetTableIndices(d, all_picks + term * lanes);
      const auto weights = hn::Load(d, all_weights + term * lanes);
      // A weight of 0 alone would let an infinity or a NaN into other lanes.
      const auto is_idle = weights == hn::Zero(d);
      const T* const window = from + (windows[term] - work.first_source);
#pragma GCC unroll 4
      for (int row = 0; row < Rows; ++row) {
        const auto picked = hn::IfThenZeroElse(
            is_idle, hn::TableLookupLanes(hn::LoadU(d, window + row * inputs), picks));
        sums[row] = Copies ? hn::Or(sums[row], picked) : hn::MulAdd(picked, weights, sums[row]);
      }
    }
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
      if (left >= lanes) {
        hn::StoreU(sums[row], d, to + row * outputs);
      } else {
        store_as(d, sums[row], to + row * outputs, static_cast<std::size_t>(left));
      }
    }
  }
}

template <class T, bool Copies>
void blend_lanes(const Pass& pass, const Work& given) {
  constexpr int block = 4;
  const Work work = given;
  for (std::int64_t slice = 0; slice < work.slices;) {
    const T* const from = static_cast<const T*>(work.from) + slice * pass.taps.inputs;
    T* const to = static_cast<T*>(work.to) + slice * pass.taps.outputs();
    if (slice + block <= work.slices) {
      shuffle_slices<T, Copies, block>(pass, work, from, to);
      slice += block;
    } else {
      shuffle_slices<T, Copies, 1>(pass, work, from, to);
      ++slice;
    }
  }
}

template <class T>
Microkernels microkernels_of(bool copies) {
  return {target_name(HWY_TARGET), lanes_of<T>, copies ? blend_rows<T, true> : blend_rows<T, false>,
          copies ? blend_lanes<T, true> : blend_lanes<T, false>};
}

Microkernels pick_microkernels(DType compute, bool copies) {
  return compute == DType::float32 ? microkernels_of<float>(copies)
                                   : microkernels_of<double>(copies);
}

}  // namespace
}  // namespace tarn::resizing::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::resizing::cpu {

HWY_EXPORT(pick_microkernels);

Microkernels microkernels_for(const Plan& plan) {
  return HWY_DYNAMIC_DISPATCH(pick_microkernels)(plan.compute(), plan.copies);
}

}  // namespace tarn::resizing::cpu
#endif
