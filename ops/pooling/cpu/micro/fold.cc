// The microkernels that reduce: tap by tap, or by scanning.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/fold.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/target_name.h"
#include "ops/pooling/cpu/micro/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

template <template <class> class Reducer, int Taps>
struct Fold : TapList<Taps> {
  using TapList<Taps>::TapList;

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    using R = Reducer<typename P::D>;
    typename R::Item items[P::count];
    this->template fold_at<R, typename P::D>(items, row, [&](int v) { return pack[v]; });
    unrolled<P::count>(
        [&](int v) HWY_ATTR { this->template store<R, typename P::D>(row, pack[v], items[v]); });
  }
};

/// The scan of van Herk, Gil and Werman. Windows that share a pivot are a suffix of the items
/// before it and a prefix of those after it, so nothing is ever subtracted.
template <template <class> class Reducer>
class Scan {
 public:
  explicit Scan(const Instruction& instruction)
      : windows_(instruction.windows.data()),
        count_(std::ssize(instruction.windows)),
        item_(instruction.taps[0]),
        result_(instruction.taps[1]) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    for (std::int64_t first = 0; first < count_;) {
      const std::int64_t pivot = windows_[first].end;
      std::int64_t end = first + 1;
      while (end < count_ && windows_[end].begin < pivot) ++end;
      write_suffixes(row, pack, first, end, pivot);
      add_prefixes(row, pack, first + 1, end, pivot);
      first = end;
    }
  }

 private:
  template <class P>
  using R = Reducer<typename P::D>;

  /// Ranks count from the pivot, which keeps them small enough to be exact.
  template <class P>
  HWY_INLINE void add_item(typename R<P>::Item* items, const Pointers& row, P pack,
                           std::int64_t item, std::int64_t pivot) const {
    const Tap tap(item * item_.offset, 0, (item - pivot) * rank_step_);
    unrolled<P::count>(
        [&](int v) HWY_ATTR { items[v] = R<P>::combine(items[v], R<P>::load(row, pack[v], tap)); });
  }

  HWY_INLINE double rank_shift(std::int64_t window, std::int64_t pivot) const {
    return static_cast<double>(pivot - windows_[window].origin) * item_.rank;
  }

  template <class P>
  HWY_INLINE Pointers result_row(Pointers row, std::int64_t window) const {
    constexpr auto lane_bytes = static_cast<std::int64_t>(sizeof(hn::TFromD<typename P::D>));
    row[output] += window * result_.offset * lane_bytes;
    row[second_output] += window * result_.second_offset * lane_bytes;
    return row;
  }

  template <class P>
  HWY_INLINE void write_suffixes(const Pointers& row, P pack, std::int64_t first, std::int64_t end,
                                 std::int64_t pivot) const {
    typename R<P>::Item items[P::count];
    unrolled<P::count>([&](int v) HWY_ATTR { items[v] = R<P>::identity(); });
    for (std::int64_t window = end - 1, item = pivot; window >= first; --window) {
      while (item > windows_[window].begin) add_item(items, row, pack, --item, pivot);
      const Pointers result = result_row<P>(row, window);
      const double shift = rank_shift(window, pivot);
      unrolled<P::count>(
          [&](int v) HWY_ATTR { R<P>::store(result, pack[v], R<P>::shift_rank(items[v], shift)); });
    }
  }

  template <class P>
  HWY_INLINE void add_prefixes(const Pointers& row, P pack, std::int64_t first, std::int64_t end,
                               std::int64_t pivot) const {
    typename R<P>::Item items[P::count];
    unrolled<P::count>([&](int v) HWY_ATTR { items[v] = R<P>::identity(); });
    for (std::int64_t window = first, item = pivot; window < end; ++window) {
      while (item < windows_[window].end) add_item(items, row, pack, item++, pivot);
      const Pointers result = result_row<P>(row, window);
      const double shift = rank_shift(window, pivot);
      // All loads come before the stores, since the vectors may overlap.
      typename R<P>::Item whole[P::count];
      unrolled<P::count>([&](int v) HWY_ATTR {
        whole[v] = R<P>::combine(R<P>::reload(result, pack[v]), R<P>::shift_rank(items[v], shift));
      });
      unrolled<P::count>([&](int v) HWY_ATTR { R<P>::store(result, pack[v], whole[v]); });
    }
  }

  const ScanWindow* windows_;
  std::int64_t count_;
  Tap item_;
  Tap result_;
  std::int64_t rank_step_ = static_cast<std::int64_t>(item_.rank);
};

template <template <class> class Reducer, class Lane>
Microkernel fold_for(const Instruction& instruction) {
  if constexpr (std::is_same_v<Lane, float>) {
    if (instruction.length >= 4) {
      switch (instruction.taps.size()) {
        case 1: return pack_for<Fold<Reducer, 1>, Lane, 2, 4>(instruction.length);
        case 2: return pack_for<Fold<Reducer, 2>, Lane, 2, 4>(instruction.length);
        case 3: return pack_for<Fold<Reducer, 3>, Lane, 2, 4>(instruction.length);
        case 4: return pack_for<Fold<Reducer, 4>, Lane, 2, 4>(instruction.length);
        default: break;
      }
    }
  }
  return pack_for<Fold<Reducer, 0>, Lane, widest_pack<Lane>>(instruction.length);
}

Microkernel pick_fold(Combiner combiner, DType lane, const Instruction& instruction) {
  if (combiner == Combiner::max) {
    return visit_max(lane, [&]<template <class> class Reducer, class Lane>() {
      return fold_for<Reducer, Lane>(instruction);
    });
  }
  return visit_floating_lane(lane, [&]<class Lane>(std::type_identity<Lane>) {
    switch (combiner) {
      case Combiner::mean:
        return instruction.second_input_repeats ? fold_for<MeanOverOne, Lane>(instruction)
                                                : fold_for<MeanOverMany, Lane>(instruction);
      case Combiner::scaled_sum: return fold_for<ScaledSum, Lane>(instruction);
      case Combiner::first_arg_max: return fold_for<FirstArgMax, Lane>(instruction);
      case Combiner::arg_max: return fold_for<ArgMax, Lane>(instruction);
      case Combiner::chosen_sum: return fold_for<ChosenSum, Lane>(instruction);
      default: return fold_for<Sum, Lane>(instruction);
    }
  });
}

template <template <class> class Reducer, class Element>
Microkernel widening_fold_for(std::int64_t length) {
  return pack_for<Fold<Widening<Reducer, Element>::template Of, 0>, float, widest_pack<float>>(
      length);
}

template <class Half>
Microkernel half_fold_for(Combiner combiner, std::int64_t length) {
  return combiner == Combiner::sum ? widening_fold_for<Sum, Half>(length)
                                   : widening_fold_for<FirstArgMax, Half>(length);
}

Microkernel pick_widening_fold(Combiner combiner, DType element, std::int64_t length) {
  switch (element) {
    case DType::float16: return half_fold_for<float16>(combiner, length);
    case DType::bfloat16: return half_fold_for<bfloat16>(combiner, length);
    case DType::int8: return widening_fold_for<Sum, std::int8_t>(length);
    default: return widening_fold_for<Sum, std::uint8_t>(length);
  }
}

Microkernel pick_scan(Combiner combiner, DType lane, const Instruction& instruction) {
  const std::int64_t length = instruction.length;
  if (combiner == Combiner::max) {
    return visit_max(lane, [&]<template <class> class Reducer, class Lane>() {
      return pack_for<Scan<Reducer>, Lane, widest_pack<Lane>>(length);
    });
  }
  return visit_floating_lane(lane, [&]<class Lane>(std::type_identity<Lane>) {
    return combiner == Combiner::sum ? pack_for<Scan<Sum>, Lane, widest_pack<Lane>>(length)
                                     : pack_for<Scan<ArgMax>, Lane, 2>(length);
  });
}

std::string this_target() { return target_name(HWY_TARGET); }

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_fold);
HWY_EXPORT(pick_widening_fold);
HWY_EXPORT(pick_scan);
HWY_EXPORT(this_target);

Microkernel fold_kernel(Combiner combiner, DType lane, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_fold, combiner, lane, instruction);
}

Microkernel widening_fold_kernel(Combiner combiner, DType element, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_widening_fold, combiner, element, instruction.length);
}

Microkernel scan_kernel(Combiner combiner, DType lane, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_scan, combiner, lane, instruction);
}

std::string microkernel_target() { return HWY_DYNAMIC_DISPATCH(this_target)(); }

}  // namespace tarn::pooling::cpu
#endif
