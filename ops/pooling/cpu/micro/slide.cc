// The microkernels that pool small square windows. They reduce each row once.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/slide.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <utility>

#include "ops/pooling/cpu/micro/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

template <class Reducer, class Window>
class ValueStrip {
 public:
  static constexpr bool exists = true;

  HWY_INLINE ValueStrip(const Slide& slide, std::span<const Tap> layers, const Place& place)
      : slide_(slide),
        layers_(layers),
        source_((slide.columns.origin + place.cell * Window::stride) * slide.inner +
                (Window::has_pairs ? 2 * place.i : place.i)),
        target_(place.cell * place.length + place.i),
        count_(std::min(place.length, lanes)),
        results_(0, count_),
        divisors_(place.cell * slide.divisor_step + (slide.divisors_repeat ? 0 : place.i)) {
    unrolled<vectors>([&](int v) HWY_ATTR {
      const std::int64_t size = slide.columns.inputs * slide.inner;
      const std::int64_t start = source_ + (Window::has_pairs ? pair_offset(v) : v * slide.inner);
      clips_[v] = {start, size};
      offsets_[v] = near_row(start, size) - source_;
    });
    if constexpr (has_ranks) {
      const auto zero_inside = [&](int v) HWY_ATTR {
        return clips_[v].select(hn::Zero(Floats()), least(Floats()));
      };
      unrolled<Window::size>([&](int tap) HWY_ATTR {
        first_rank_ = hn::Max(first_rank_, tap_of(zero_inside, tap) + rank(tap));
      });
    }
  }

  /// A max first tries the quicker way.
  HWY_INLINE void run(const Pointers& plane, Lookahead& ahead) {
    if constexpr (is_max) {
      walk<WithoutNaN<Floats>>(plane, ahead);
      if (HWY_LIKELY(hn::AllFalse(Floats(), hn::IsNaN(probe_)))) return;
    }
    walk<Reducer>(plane, ahead);
  }

 private:
  using Item = typename Reducer::Item;
  static constexpr bool has_ranks = !std::is_same_v<Item, Vector>;
  static constexpr bool is_max = !std::is_same_v<Reducer, Sum<Floats>>;
  static constexpr int vectors = Window::has_pairs ? round_up(Window::size, 2) : Window::size;

  static constexpr std::int64_t pair_offset(int v) { return v / 2 * 2 + v % 2 * lanes; }

  /// Of a tap in a window's first row. It is so large that its low byte holds the rank as an
  /// integer.
  HWY_INLINE Vector rank(int tap) const {
    return hn::Set(Floats(), top_rank_ - static_cast<float>(tap));
  }

  /// One tap of each window, given what is under each of `clips_`.
  template <class Read>
  static HWY_INLINE Vector tap_of(const Read& read, int tap) {
    if constexpr (!Window::has_pairs) return read(tap);
    return tap % 2 == 0 ? hn::ConcatEven(Floats(), read(tap + 1), read(tap))
                        : hn::ConcatOdd(Floats(), read(tap), read(tap - 1));
  }

  template <class Rule>
  HWY_INLINE Item fold_line(const float* line) {
    Vector cells[vectors];
    unrolled<vectors>([&](int v) HWY_ATTR {
      cells[v] = clips_[v].load(line + (Window::has_pairs ? pair_offset(v) : offsets_[v]));
    });
    if constexpr (!std::is_same_v<Rule, Reducer>) {
      Vector seen = cells[vectors - 1];
      unrolled<vectors / 2>(
          [&](int v) HWY_ATTR { seen = hn::MulAdd(cells[2 * v], cells[2 * v + 1], seen); });
      probe_ = probe_ + seen;
    }
    const auto padded = [&](int v) HWY_ATTR {
      return is_max ? clips_[v].select(cells[v], least(Floats())) : cells[v];
    };
    const auto item = [&](int tap) HWY_ATTR -> Item {
      if constexpr (has_ranks) {
        return {tap_of(padded, tap), tap == 0 ? first_rank_ : rank(tap)};
      } else {
        return tap_of(padded, tap);
      }
    };
    Item result = item(0);
    unrolled<Window::size - 1>([&](int tap)
                                   HWY_ATTR { result = Rule::combine(result, item(tap + 1)); });
    return result;
  }

  /// Over the width and the depth.
  template <class Rule>
  HWY_INLINE Item fold_row(const float*& next_line, std::int64_t row) {
    const float* const line = std::exchange(next_line, next_line + slide_.pitch[input]);
    if (HWY_UNLIKELY(!slide_.rows.has_input(row))) {
      Item padding = Reducer::identity();
      if constexpr (has_ranks) padding.rank = first_rank_;
      return Reducer::shift_rank(padding,
                                 static_cast<double>(min_of<std::int64_t>(row, 0) * Window::size));
    }
    Item result = fold_line<Rule>(line);
    if constexpr (Window::is_deep) {
      for (const Tap& layer : layers_.subspan(1)) {
        const Item next = fold_line<Rule>(line + layer.offset);
        result = Rule::combine(result, Reducer::shift_rank(next, layer.rank - layers_[0].rank));
      }
    }
    return result;
  }

  template <class Rule>
  HWY_INLINE void walk(const Pointers& plane, Lookahead& ahead) {
    // With a depth, a later row can hold an earlier tap.
    using InAnyOrder = std::conditional_t<std::is_same_v<Rule, Reducer>, ArgMax<Floats>,
                                          WithoutNaN<Floats, false>>;
    using RowRule = std::conditional_t<has_ranks && Window::is_deep, InAnyOrder, Rule>;
    Item rows[Window::size];
    std::int64_t row = slide_.rows.origin;
    const float* line = as<float>(plane[input]) + row * slide_.pitch[input] + source_;
    float* values = as<float>(plane[output]) + target_;
    const float* divisors = as<float>(plane[second_input]) + divisors_;
    auto* choices = as<std::uint8_t>(plane[second_output]) + (has_ranks ? target_ : 0);
    unrolled<Window::shared>(
        [&](int j) HWY_ATTR { rows[Window::stride + j] = fold_row<Rule>(line, row++); });
    const std::int64_t end = row + slide_.rows.outputs * Window::stride;
    do {
      unrolled<Window::size>([&](int j) HWY_ATTR {
        rows[j] = j < Window::shared ? rows[j + Window::stride] : fold_row<Rule>(line, row++);
      });
      Item result = rows[0];
      unrolled<Window::size - 1>([&](int j) HWY_ATTR {
        result =
            RowRule::combine(result, Reducer::shift_rank(rows[j + 1], -(j + 1) * Window::size));
      });
      ahead.advance(count_);
      if constexpr (has_ranks) {
        results_.store(result.value, values);
        store_choices(result.rank, choices);
      } else {
        results_.store(is_max ? result : finished(result, divisors), values);
      }
      values += slide_.pitch[output];
      divisors += slide_.pitch[second_input];
      choices += slide_.pitch[second_output];
    } while (row < end);
  }

  HWY_INLINE Vector finished(Vector sum, const float* divisors) const {
    if (slide_.combiner == Combiner::sum) return sum;
    return finish_sum(
        slide_, sum,
        slide_.divisors_repeat ? hn::Set(Floats(), *divisors) : results_.load(divisors));
  }

  HWY_INLINE void store_choices(Vector ranks, std::uint8_t* to) const {
    const hn::Rebind<std::uint8_t, Floats> bytes;
    const auto choices = hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), ranks));
    if (!has_mask_registers && count_ == lanes) return hn::StoreU(choices, bytes, to);
    simd::HWY_NAMESPACE::store_as(bytes, choices, to, static_cast<std::size_t>(count_));
  }

  const Slide& slide_;
  std::span<const Tap> layers_;
  /// Where the strip starts in a row of the input and of the output.
  std::int64_t source_;
  std::int64_t target_;
  std::int64_t count_;
  Clip results_;
  std::int64_t divisors_;
  Clip clips_[vectors];
  std::int64_t offsets_[vectors];
  float top_rank_ = layers_[0].single_rank + hwy::MantissaEnd<float>() * 1.5F;
  /// That of a row's first tap in the input. Padding never wins, so this stands for it, and for the
  /// rows above the plane, in case a window holds nothing but -inf.
  Vector first_rank_ = least(Floats());
  /// NaN if the quicker way has read any.
  Vector probe_ = hn::Zero(Floats());
};

template <class Window>
using MaxStrip = ValueStrip<Max<Floats>, Window>;
template <class Window>
using ArgMaxStrip = ValueStrip<FirstArgMax<Floats>, Window>;
template <class Window>
using SumStrip = ValueStrip<Sum<Floats>, Window>;

Microkernel pick_slide(Combiner combiner, const SlideWindow& window) {
  if (combiner == Combiner::max) return strips_for<MaxStrip>(window);
  if (combiner == Combiner::first_arg_max) return strips_for<ArgMaxStrip>(window);
  return strips_for<SumStrip>(window);
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_slide);

Microkernel slide_kernel(Combiner combiner, const SlideWindow& window) {
  return HWY_DYNAMIC_DISPATCH(pick_slide)(combiner, window);
}

}  // namespace tarn::pooling::cpu
#endif
