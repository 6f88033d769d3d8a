// The microkernels for the gradient of small square windows. They read each row of the output's
// gradient once, and write each row of the input's once all windows over it have been added.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/slide_back.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/transpose-inl.h"
#include "ops/pooling/cpu/micro/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

/// A lane has the `stride` input cells, its *phases*, from one window's start to the next one's.
template <bool ReadsChoices, class Window>
class GradientStrip {
 public:
  /// For a max, a window's taps must fit the bits of a lane, and a depth is quicker to scatter.
  static constexpr bool exists = !ReadsChoices || (Window::size <= 5 && !Window::is_deep);

  HWY_INLINE GradientStrip(const Slide& slide, std::span<const Tap> layers, const Place& place)
      : slide_(slide), layers_(layers), count_(std::min(place.length, lanes)) {
    const std::int64_t i = place.i;
    const std::int64_t origin = slide.columns.origin;
    const std::int64_t window = -origin / phases + place.cell;
    const std::int64_t first = origin + window * phases;
    source_ = window * slide.inner + i;
    target_ = first * slide.inner + (Window::has_pairs ? 2 * i : i);
    unrolled<shifts>([&](int shift) HWY_ATTR {
      const std::int64_t start = source_ - shift * slide.inner;
      const std::int64_t size = slide.columns.outputs * slide.inner;
      sources_[shift] = {start, size};
      source_offsets_[shift] = Window::has_pairs ? -shift : near_row(start, size) - source_;
    });
    unrolled<phases>([&](int v) HWY_ATTR {
      const std::int64_t size = slide.columns.inputs * slide.inner;
      if constexpr (phases == 1 || Window::has_pairs) {
        targets_[v] = {target_ + v * lanes, size};
        target_offsets_[v] = v * lanes;
      } else {
        targets_[v] = {i, slide.columns.has_input(first + v) ? slide.inner : 0};
        target_offsets_[v] = near_row(target_ + v * slide.inner, size) - target_;
      }
    });
  }

  HWY_INLINE void run(const Pointers& plane, Lookahead& ahead) const {
    const Floats d;
    const Vector divisor = ReadsChoices || slide_.combiner == Combiner::sum
                               ? hn::Zero(d)
                               : hn::Set(d, *as<float>(plane[second_input]));
    Row rows[Window::size];
    unrolled<Window::size>([&](int j) HWY_ATTR { rows[j] = zeros(); });
    std::int64_t row = slide_.rows.origin;
    const std::int64_t end_of_windows = row + slide_.rows.outputs * Window::stride;
    const float* gradients = as<float>(plane[input]) + source_;
    const auto* choices = as<std::uint8_t>(plane[second_input]) + (ReadsChoices ? source_ : 0);
    float* line = as<float>(plane[output]) + row * slide_.pitch[output] + target_;
    do {
      ahead.advance(count_);
      if (HWY_LIKELY(row < end_of_windows)) {
        add_windows(rows, gradients, choices);
        if constexpr (Window::is_deep) {
          for (const Tap& layer : layers_.subspan(1)) {
            add_windows(rows, gradients + layer.offset, choices);
          }
        }
        gradients += slide_.pitch[input];
        choices += slide_.pitch[second_input];
      }
      unrolled<Window::stride>([&](int j) HWY_ATTR {
        if (HWY_LIKELY(slide_.rows.has_input(row++))) store(rows[j], divisor, line);
        line += slide_.pitch[output];
      });
      unrolled<Window::size>([&](int j) HWY_ATTR {
        rows[j] = j < Window::shared ? rows[j + Window::stride] : zeros();
      });
    } while (row < slide_.rows.inputs);
  }

 private:
  static constexpr int phases = Window::stride;
  /// How many windows of a row lie over a lane.
  static constexpr int shifts = ceil_div(Window::size, phases);

  /// A bit for each tap of a window, in row-major order.
  using Words = hn::RebindToUnsigned<Floats>;
  using Bits = hn::Vec<Words>;

  struct Row {
    Vector phase[phases];
  };

  static HWY_INLINE Row zeros() {
    Row row;
    unrolled<phases>([&](int v) HWY_ATTR { row.phase[v] = hn::Zero(Floats()); });
    return row;
  }

  /// The bits of a row or a column of taps.
  static HWY_INLINE Bits taps(int first, int step) {
    std::uint32_t bits = 0;
    unrolled<Window::size>([&](int i) { bits |= 1U << (first + i * step); });
    return hn::Set(Words(), bits);
  }

  /// For a max, only where some tap is chosen.
  static HWY_INLINE Vector add(Vector sum, Vector term, Bits chosen) {
    if constexpr (!ReadsChoices) return sum + term;
    if constexpr (has_mask_registers) {
      return hn::IfThenElse(hn::RebindMask(Floats(), chosen != hn::Zero(Words())), sum + term, sum);
    }
    return sum + hn::IfThenZeroElse(hn::RebindMask(Floats(), chosen == hn::Zero(Words())), term);
  }

  /// What a row of windows gives to one phase. Those that chose the same column also chose the same
  /// row, so the two axes can be done one by one.
  struct Share {
    Vector gradient;
    Bits chosen;
  };

  template <int Column>
  HWY_INLINE Share share_of(const float* line, const std::uint8_t* choices) const {
    const Clip& clip = sources_[Column / phases];
    const std::int64_t offset = source_offsets_[Column / phases];
    Share share{clip.load(line + offset), hn::Zero(Words())};
    if constexpr (ReadsChoices) {
      const auto choice =
          simd::HWY_NAMESPACE::load_as(hn::RebindToSigned<Words>(), choices + offset);
      share.chosen = (hn::Set(Words(), 1U << top_rank_) >> hn::BitCast(Words(), choice)) &
                     clip.clipped(taps(Column, Window::size));
      // A window on its own is tested just once, by its row.
      if constexpr (Column < phases && Column + phases >= Window::size) return share;
    }
    Share rest{hn::Zero(Floats()), hn::Zero(Words())};
    if constexpr (Column + phases < Window::size) {
      rest = share_of<Column + phases>(line, choices);
    } else if constexpr (!ReadsChoices) {
      return share;
    }
    return {add(rest.gradient, share.gradient, share.chosen), rest.chosen | share.chosen};
  }

  template <int Phase = 0>
  HWY_INLINE void add_windows(Row (&rows)[Window::size], const float* line,
                              const std::uint8_t* choices) const {
    const Share share = share_of<Phase>(line, choices);
    unrolled<Window::size>([&](int j) HWY_ATTR {
      Vector& sum = rows[j].phase[Phase];
      sum = add(sum, share.gradient, share.chosen & taps(j * Window::size, 1));
    });
    if constexpr (Phase + 1 < phases) add_windows<Phase + 1>(rows, line, choices);
  }

  HWY_INLINE void store(Row row, Vector divisor, float* line) const {
    if constexpr (!ReadsChoices) {
      unrolled<phases>([&](int v)
                           HWY_ATTR { row.phase[v] = finish_sum(slide_, row.phase[v], divisor); });
    }
    if constexpr (Window::has_pairs) {
      float cells[2 * lanes];
      simd::HWY_NAMESPACE::store_interleaved<2>(Floats(), row.phase, cells);
      unrolled<2>([&](int v) HWY_ATTR { row.phase[v] = hn::LoadU(Floats(), cells + v * lanes); });
    }
    unrolled<phases>([&](int v)
                         HWY_ATTR { targets_[v].store(row.phase[v], line + target_offsets_[v]); });
  }

  const Slide& slide_;
  std::span<const Tap> layers_;
  std::int64_t count_;
  std::int32_t top_rank_ = layers_[0].integer_rank;
  /// Where the strip starts in a row of each gradient.
  std::int64_t source_ = 0;
  std::int64_t target_ = 0;
  Clip sources_[shifts];
  Clip targets_[phases];
  std::int64_t source_offsets_[shifts];
  std::int64_t target_offsets_[phases];
};

template <class Window>
using ChosenGradientStrip = GradientStrip<true, Window>;
template <class Window>
using SumGradientStrip = GradientStrip<false, Window>;

Microkernel pick_slide_back(Combiner combiner, const SlideWindow& window) {
  return combiner == Combiner::chosen_sum ? strips_for<ChosenGradientStrip>(window)
                                          : strips_for<SumGradientStrip>(window);
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_slide_back);

Microkernel slide_back_kernel(Combiner combiner, const SlideWindow& window) {
  return HWY_DYNAMIC_DISPATCH(pick_slide_back)(combiner, window);
}

}  // namespace tarn::pooling::cpu
#endif
