// Each Combiner, as how to load a tap, combine two items, and finish and store the result. `i` is
// a position in the row.

#if defined(TARN_POOLING_REDUCERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_POOLING_REDUCERS_INL_H
#undef TARN_POOLING_REDUCERS_INL_H
#else
#define TARN_POOLING_REDUCERS_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <span>

#include "core/simd/convert-inl.h"
#include "ops/pooling/cpu/micro/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {

/// With these, an instruction can leave some lanes alone at no cost.
inline constexpr bool has_mask_registers = simd::HWY_NAMESPACE::conversion::has_masked_store;

template <class D>
HWY_INLINE hn::Vec<D> least(D d) {
  using Limits = std::numeric_limits<hn::TFromD<D>>;
  return hn::Set(d, Limits::has_infinity ? -Limits::infinity() : Limits::lowest());
}

template <class D>
HWY_INLINE hn::Vec<D> rank_of(D d, const Tap& tap) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return hn::Set(d, tap.single_rank);
  } else {
    return hn::Set(d, tap.rank);
  }
}

/// An item is one vector.
template <class D>
struct Plain {
  using Lane = hn::TFromD<D>;
  using Item = hn::Vec<D>;

  static HWY_INLINE Item load(const Pointers& row, std::int64_t i, const Tap& tap) {
    return hn::LoadU(D(), as<Lane>(row[input]) + tap.offset + i);
  }
  static HWY_INLINE Item reload(const Pointers& row, std::int64_t i) {
    return hn::LoadU(D(), as<Lane>(row[output]) + i);
  }
  static HWY_INLINE void store(const Pointers& row, std::int64_t i, Item item) {
    hn::StoreU(item, D(), as<Lane>(row[output]) + i);
  }
  static HWY_INLINE Item shift_rank(Item item, double) { return item; }
  static HWY_INLINE Item finish(const Pointers&, std::int64_t, Item item) { return item; }
};

template <class D>
struct Sum : Plain<D> {
  static HWY_INLINE hn::Vec<D> identity() { return hn::Zero(D()); }
  static HWY_INLINE hn::Vec<D> combine(hn::Vec<D> a, hn::Vec<D> b) { return a + b; }
};

template <class D>
struct ScaledSum : Sum<D> {
  static HWY_INLINE hn::Vec<D> finish(const Pointers& row, std::int64_t, hn::Vec<D> sum) {
    return sum * hn::Set(D(), *as<hn::TFromD<D>>(row[second_input]));
  }
};

/// Divides, because multiplying by a reciprocal would not always give the nearest value.
template <class D, bool OneDivisor>
struct Mean : Sum<D> {
  static HWY_INLINE hn::Vec<D> finish(const Pointers& row, std::int64_t i, hn::Vec<D> sum) {
    const auto* const divisors = as<hn::TFromD<D>>(row[second_input]);
    return sum / (OneDivisor ? hn::Set(D(), *divisors) : hn::LoadU(D(), divisors + i));
  }
};
template <class D>
using MeanOverOne = Mean<D, true>;
template <class D>
using MeanOverMany = Mean<D, false>;

template <class D>
struct Max : Plain<D> {
  static HWY_INLINE hn::Vec<D> identity() { return least(D()); }
  static HWY_INLINE hn::Vec<D> combine(hn::Vec<D> best, hn::Vec<D> next) {
    if constexpr (!hwy::IsFloat<hn::TFromD<D>>()) {
      return hn::Max(next, best);
    } else if constexpr (has_mask_registers) {
      // NOLINTNEXTLINE(misc-redundant-expression): it is false for NaN
      return hn::IfThenElse(next == next, hn::Max(next, best), next);
    } else {
      // x86 gives its second operand if either is NaN, so only the first needs a check there.
      const auto is_nan = HWY_ARCH_X86 ? hn::IsNaN(next) : hn::Or(hn::IsNaN(next), hn::IsNaN(best));
      return hn::Or(hn::Max(next, best), hn::VecFromMask(D(), is_nan));
    }
  }
};

/// The max of 16-bit floats in int16 lanes, which are twice as many as float32's. An item is a key
/// in the order of the values, from -inf, which is the lowest int16, up to every NaN.
template <class Half>
struct HalfMax {
  template <class D>
  struct Of : Max<D> {
    using Item = hn::Vec<D>;

    static HWY_INLINE Item load(const Pointers& row, std::int64_t i, const Tap& tap) {
      return mirrored(Plain<D>::load(row, i, tap)) - negative_nans();
    }
    static HWY_INLINE Item reload(const Pointers& row, std::int64_t i) {
      return mirrored(Plain<D>::reload(row, i)) - negative_nans();
    }
    static HWY_INLINE void store(const Pointers& row, std::int64_t i, Item key) {
      Plain<D>::store(row, i, mirrored(key + negative_nans()));
    }

   private:
    /// Between a sign with a magnitude, and two's complement.
    static HWY_INLINE Item mirrored(Item bits) {
      return bits ^ (hn::ShiftRight<15>(bits) & hn::Set(D(), 0x7FFF));
    }
    /// They would come below -inf. Taking their number off wraps them around to the top.
    static HWY_INLINE Item negative_nans() {
      return hn::Set(D(), std::is_same_v<Half, float16> ? 0x3FF : 0x7F);
    }
  };
};

/// An item is a value and its rank.
template <class D>
struct ArgMax {
  using Lane = hn::TFromD<D>;
  struct Item {
    hn::Vec<D> value;
    hn::Vec<D> rank;
  };

  static HWY_INLINE Item identity() { return {least(D()), least(D())}; }
  static HWY_INLINE Item load(const Pointers& row, std::int64_t i, const Tap& tap) {
    return {Plain<D>::load(row, i, tap),
            hn::LoadU(D(), as<Lane>(row[second_input]) + tap.offset + i) + rank_of(D(), tap)};
  }
  static HWY_INLINE Item reload(const Pointers& row, std::int64_t i) {
    return {Plain<D>::reload(row, i), hn::LoadU(D(), as<Lane>(row[second_output]) + i)};
  }
  static HWY_INLINE void store(const Pointers& row, std::int64_t i, Item item) {
    Plain<D>::store(row, i, item.value);
    hn::StoreU(item.rank, D(), as<Lane>(row[second_output]) + i);
  }
  static HWY_INLINE Item shift_rank(Item item, double by) {
    return {item.value, item.rank + hn::Set(D(), static_cast<Lane>(by))};
  }

  static HWY_INLINE Item finish(const Pointers&, std::int64_t, Item item) { return item; }

  /// The higher rank settles a tie, so items may come in any order and the axes may too.
  static HWY_INLINE Item combine(Item a, Item b) {
    const auto a_holds = hn::Or(a.value >= b.value, hn::IsNaN(a.value));
    const auto b_holds = hn::Or(b.value >= a.value, hn::IsNaN(b.value));
    return {
        hn::IfThenElse(a_holds, a.value, b.value),
        hn::IfThenElse(a_holds, hn::IfThenElse(b_holds, hn::Max(a.rank, b.rank), a.rank), b.rank)};
  }
};

template <class D>
struct FirstArgMax : ArgMax<D> {
  using Item = typename ArgMax<D>::Item;

  static HWY_INLINE Item load(const Pointers& row, std::int64_t i, const Tap& tap) {
    return {Plain<D>::load(row, i, tap), rank_of(D(), tap)};
  }
  static HWY_INLINE Item combine(Item best, Item next) {
    const auto stays = hn::Or(best.value >= next.value, hn::IsNaN(best.value));
    return {hn::IfThenElse(stays, best.value, next.value),
            hn::IfThenElse(stays, best.rank, next.rank)};
  }
};

/// `Reducer`, with its taps in a tensor of narrower elements.
template <template <class> class Reducer, class Element>
struct Widening {
  template <class D>
  struct Of : Reducer<D> {
    static HWY_INLINE auto load(const Pointers& row, std::int64_t i, const Tap& tap) {
      const auto value =
          simd::HWY_NAMESPACE::load_as(D(), as<Element>(row[input]) + tap.offset + i);
      if constexpr (std::is_same_v<Reducer<D>, FirstArgMax<D>>) {
        return typename Reducer<D>::Item{value, rank_of(D(), tap)};
      } else {
        return value;
      }
    }
  };
};

/// The `combine` of a max for data without NaN, in fewer comparisons, which are what it waits for.
/// `InOrder` is for items that come in falling rank.
template <class D, bool InOrder = true>
struct WithoutNaN {
  using Ranked = typename ArgMax<D>::Item;

  static HWY_INLINE hn::Vec<D> combine(hn::Vec<D> best, hn::Vec<D> next) {
    return hn::Max(next, best);
  }

  static HWY_INLINE Ranked combine(Ranked best, Ranked next) {
    const auto stays = best.value >= next.value;
    const auto value = combine(best.value, next.value);
    if constexpr (!InOrder) {
      const auto if_not_less =
          hn::IfThenElse(best.value == next.value, hn::Max(best.rank, next.rank), best.rank);
      return {value, hn::IfThenElse(stays, if_not_less, next.rank)};
    }
    if constexpr (has_mask_registers) return {value, hn::IfThenElse(stays, best.rank, next.rank)};
    // Ranks fall from tap to tap, and positive floats are ordered as their bits are.
    const hn::RebindToUnsigned<D> du;
    const auto if_larger = hn::BitCast(du, hn::Or(next.rank, hn::VecFromMask(D(), stays)));
    return {value, hn::BitCast(D(), hn::Min(hn::BitCast(du, best.rank), if_larger))};
  }
};

/// `Exact` on the assumption of no NaN. A sum of the taps comes along, and is NaN if any of them
/// was.
template <class D, class Exact>
struct AssumingNoNaN {
  using Result = typename Exact::Item;
  struct Item {
    Result result;
    hn::Vec<D> probe;
  };

  static HWY_INLINE Item load(const Pointers& row, std::int64_t i, const Tap& tap) {
    const Result loaded = Exact::load(row, i, tap);
    if constexpr (std::is_same_v<Result, hn::Vec<D>>) {
      return {loaded, loaded};
    } else {
      return {loaded, loaded.value};
    }
  }
  /// A multiply-add leaves the adders, which also find maxima, free.
  static HWY_INLINE Item combine(Item best, Item next) {
    return {WithoutNaN<D, !std::is_same_v<Exact, ArgMax<D>>>::combine(best.result, next.result),
            hn::MulAdd(next.probe, hn::Set(D(), 0.5F), best.probe)};
  }
};

template <class D>
struct ChosenSum : Sum<D> {
  static HWY_INLINE hn::Vec<D> load(const Pointers& row, std::int64_t i, const Tap& tap) {
    const auto* const choices = as<std::uint8_t>(row[second_input]) + tap.second_offset + i;
    const auto gradient = Sum<D>::load(row, i, tap);
    if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
      const hn::RebindToSigned<D> di;
      const auto chosen =
          simd::HWY_NAMESPACE::load_as(di, choices) == hn::Set(di, tap.integer_rank);
      return hn::IfThenElseZero(hn::RebindMask(D(), chosen), gradient);
    } else {
      return hn::IfThenElseZero(simd::HWY_NAMESPACE::load_as(D(), choices) == rank_of(D(), tap),
                                gradient);
    }
  }
};

/// Calls `visitor.operator()<Reducer, Lane>()` for the max of a lane type.
template <class Visitor>
Microkernel visit_max(DType lane, const Visitor& visitor) {
  switch (lane) {
    case DType::int8: return visitor.template operator()<Max, std::int8_t>();
    case DType::uint8: return visitor.template operator()<Max, std::uint8_t>();
    case DType::float16: return visitor.template operator()<HalfMax<float16>::Of, std::int16_t>();
    case DType::bfloat16: return visitor.template operator()<HalfMax<bfloat16>::Of, std::int16_t>();
    case DType::float64: return visitor.template operator()<Max, double>();
    default: return visitor.template operator()<Max, float>();
  }
}

/// An instruction's taps. `Count` is their number, or 0 for any: a few are worth holding in
/// registers.
template <int Count>
class TapList {
 public:
  explicit TapList(const Instruction& instruction)
      : all_(instruction.taps), stores_choices_(instruction.stores_choices) {
    unrolled<Count>([&](int tap) HWY_ATTR { few_[tap] = all_[tap]; });
  }

  /// Sets each `items[i]` to the combination of `load(i, tap)` over the taps.
  template <class Reducer, int Items, class Load>
  HWY_INLINE void fold(typename Reducer::Item (&items)[Items], const Load& load) const {
    const auto add = [&](const Tap& tap) HWY_ATTR {
      unrolled<Items>([&](int i) HWY_ATTR { items[i] = Reducer::combine(items[i], load(i, tap)); });
    };
    unrolled<Items>([&](int i) HWY_ATTR { items[i] = load(i, Count > 0 ? few_[0] : all_[0]); });
    if constexpr (Count > 0) {
      unrolled<Count - 1>([&](int tap) HWY_ATTR { add(few_[tap + 1]); });
    } else {
      for (const Tap& tap : all_.subspan(1)) add(tap);
    }
  }

  /// The same for `Reducer::load` at `position(i)`. A float32 max first tries the quicker way.
  template <class Reducer, class D, int Items, class Position>
  HWY_INLINE void fold_at(typename Reducer::Item (&items)[Items], const Pointers& row,
                          const Position& position) const {
    constexpr bool is_worth_it = std::is_same_v<Reducer, ArgMax<D>>
                                     ? Count != 1 && Count != 2
                                     : Count == 0 && (std::is_base_of_v<Max<D>, Reducer> ||
                                                      std::is_base_of_v<FirstArgMax<D>, Reducer>);
    if constexpr (is_worth_it && std::is_same_v<hn::TFromD<D>, float> && lanes_of<D> >= 4) {
      using Quick = AssumingNoNaN<D, Reducer>;
      typename Quick::Item tries[Items];
      fold<Quick>(tries, [&](int i, const Tap& tap)
                             HWY_ATTR { return Quick::load(row, position(i), tap); });
      auto probe = tries[0].probe;
      unrolled<Items - 1>([&](int i) HWY_ATTR { probe = probe + tries[i + 1].probe; });
      unrolled<Items>([&](int i) HWY_ATTR { items[i] = tries[i].result; });
      if (HWY_LIKELY(hn::AllFalse(D(), hn::IsNaN(probe)))) return;
    }
    fold<Reducer>(items, [&](int i, const Tap& tap)
                             HWY_ATTR { return Reducer::load(row, position(i), tap); });
  }

  template <class Reducer, class D>
  HWY_INLINE void store(const Pointers& row, std::int64_t i, typename Reducer::Item item) const {
    if constexpr (std::is_base_of_v<ArgMax<D>, Reducer> && std::is_same_v<hn::TFromD<D>, float>) {
      if (stores_choices_) {
        Plain<D>::store(row, i, item.value);
        return hn::StoreU(stored_ranks<std::uint8_t>(D(), item.rank), hn::Rebind<std::uint8_t, D>(),
                          as<std::uint8_t>(row[second_output]) + i);
      }
    }
    Reducer::store(row, i, Reducer::finish(row, i, item));
  }

 private:
  std::span<const Tap> all_;
  bool stores_choices_;
  Tap few_[std::max(Count, 1)];
};

}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
