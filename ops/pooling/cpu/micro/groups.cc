// The microkernels for windows that tile a row with no gap or overlap, the commonest pooling of
// all. They fold the other axes and the row in one pass.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/groups.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/transpose-inl.h"
#include "ops/pooling/cpu/micro/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

/// Reorders `Size` consecutive vectors so that vector `i` holds element `i` of each group.
template <int Size, class D>
HWY_INLINE void ungroup(D d, hn::Vec<D> (&vectors)[Size]) {
  hn::TFromD<D> staged[Size * lanes_of<D>];
  unrolled<Size>([&](int v) HWY_ATTR { hn::StoreU(vectors[v], d, staged + v * lanes_of<D>); });
  simd::HWY_NAMESPACE::load_interleaved<Size>(d, staged, vectors);
}

template <int Size, class D>
HWY_INLINE void ungroup(D d, typename ArgMax<D>::Item (&items)[Size]) {
  hn::Vec<D> values[Size];
  hn::Vec<D> ranks[Size];
  unrolled<Size>([&](int v) HWY_ATTR { values[v] = items[v].value, ranks[v] = items[v].rank; });
  ungroup<Size>(d, values);
  ungroup<Size>(d, ranks);
  unrolled<Size>([&](int v) HWY_ATTR { items[v] = {values[v], ranks[v]}; });
}

/// Folds the taps, and then each group of `Size` neighbours into one output.
template <template <class> class Reducer, int Size>
struct FoldGroups : TapList<0> {
  using TapList<0>::TapList;

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    using D = typename P::D;
    using R = Reducer<D>;
    typename R::Item items[Size];
    fold<R>(items, [&](int v, const Tap& tap)
                       HWY_ATTR { return R::load(row, pack[0] * Size + v * lanes_of<D>, tap); });
    ungroup<Size>(D(), items);
    unrolled<Size - 1>([&](int i) HWY_ATTR {
      const auto next = R::shift_rank(items[i + 1], -1 - i);
      if constexpr (std::is_same_v<R, FirstArgMax<D>>) {
        items[0] = ArgMax<D>::combine(items[0], next);
      } else {
        items[0] = R::combine(items[0], next);
      }
    });
    store<R, D>(row, pack[0], items[0]);
  }
};

/// Folds the taps for each of the `Size` neighbours that lie under one window.
template <template <class> class Reducer, int Size>
struct SpreadGroups : TapList<0> {
  using TapList<0>::TapList;

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    using D = typename P::D;
    using R = Reducer<D>;
    // Only a choice tells the neighbours apart.
    constexpr int distinct = std::is_same_v<R, ChosenSum<D>> ? Size : 1;
    hn::Vec<D> sums[distinct];
    fold<R>(sums, [&](int i, Tap tap) HWY_ATTR {
      tap.integer_rank -= i;
      return R::load(row, pack[0], tap);
    });
    hn::Vec<D> cells[Size];
    unrolled<Size>([&](int i) HWY_ATTR { cells[i] = R::finish(row, pack[0], sums[i % distinct]); });
    simd::HWY_NAMESPACE::store_interleaved<Size>(D(), cells,
                                                 as<float>(row[output]) + pack[0] * Size);
  }
};

/// Writes each input to all the cells of its window, which are at the taps' offsets in the output.
template <template <class> class Reducer>
class SpreadWindows {
 public:
  explicit SpreadWindows(const Instruction& instruction) : cells_(instruction.taps) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    using R = Reducer<typename P::D>;
    constexpr bool is_choice = std::is_same_v<R, ChosenSum<typename P::D>>;
    typename R::Item items[P::count];
    const auto load = [&](std::int32_t rank) HWY_ATTR {
      unrolled<P::count>([&](int v) HWY_ATTR {
        items[v] = R::finish(row, pack[v], R::load(row, pack[v], {0, 0, rank}));
      });
    };
    if constexpr (!is_choice) load(0);
    for (const Tap& cell : cells_) {
      if constexpr (is_choice) load(cell.integer_rank);
      const std::int64_t offset = cell.offset;
      unrolled<P::count>([&](int v) HWY_ATTR { R::store(row, offset + pack[v], items[v]); });
    }
  }

 private:
  std::span<const Tap> cells_;
};

template <template <template <class> class, int> class Routine, template <class> class Reducer,
          class Lane = float>
Microkernel groups_for(std::int64_t size, std::int64_t length) {
  switch (size) {
    case 2: return pack_for<Routine<Reducer, 2>, Lane, 1>(length);
    case 3: return pack_for<Routine<Reducer, 3>, Lane, 1>(length);
    default: return pack_for<Routine<Reducer, 4>, Lane, 1>(length);
  }
}

template <template <template <class> class, int> class Routine>
Microkernel sum_groups_for(Combiner combiner, std::int64_t size, std::int64_t length) {
  switch (combiner) {
    case Combiner::mean: return groups_for<Routine, MeanOverOne>(size, length);
    case Combiner::scaled_sum: return groups_for<Routine, ScaledSum>(size, length);
    default: return groups_for<Routine, Sum>(size, length);
  }
}

Microkernel pick_fold_groups(Combiner combiner, DType lane, std::int64_t size,
                             std::int64_t length) {
  switch (combiner) {
    case Combiner::max:
      return visit_max(lane, [&]<template <class> class Reducer, class Lane>() -> Microkernel {
        if constexpr (std::is_same_v<Lane, double>) {
          return nullptr;
        } else {
          return groups_for<FoldGroups, Reducer, Lane>(size, length);
        }
      });
    case Combiner::first_arg_max: return groups_for<FoldGroups, FirstArgMax>(size, length);
    default: return sum_groups_for<FoldGroups>(combiner, size, length);
  }
}

Microkernel pick_spread_windows(Combiner combiner, std::int64_t length) {
  switch (combiner) {
    case Combiner::chosen_sum: return pack_for<SpreadWindows<ChosenSum>, float, 4>(length);
    case Combiner::mean: return pack_for<SpreadWindows<MeanOverOne>, float, 4>(length);
    case Combiner::scaled_sum: return pack_for<SpreadWindows<ScaledSum>, float, 4>(length);
    default: return pack_for<SpreadWindows<Sum>, float, 4>(length);
  }
}

Microkernel pick_spread_groups(Combiner combiner, std::int64_t size, std::int64_t length) {
  if (combiner == Combiner::chosen_sum) return groups_for<SpreadGroups, ChosenSum>(size, length);
  return sum_groups_for<SpreadGroups>(combiner, size, length);
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_fold_groups);
HWY_EXPORT(pick_spread_groups);
HWY_EXPORT(pick_spread_windows);

Microkernel spread_windows_kernel(Combiner combiner, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_spread_windows, combiner, instruction.length);
}

Microkernel fold_groups_kernel(Combiner combiner, DType lane, std::int64_t size,
                               const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_fold_groups, combiner, lane, size, instruction.length);
}

Microkernel spread_groups_kernel(Combiner combiner, std::int64_t size,
                                 const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_spread_groups, combiner, size, instruction.length);
}

}  // namespace tarn::pooling::cpu
#endif
