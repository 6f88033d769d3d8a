// What the slides of both directions share. A *strip*, one vector wide, goes down a plane, and
// keeps the rows that neighbouring windows have in common in registers.

#if defined(TARN_POOLING_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_POOLING_STRIP_INL_H
#undef TARN_POOLING_STRIP_INL_H
#else
#define TARN_POOLING_STRIP_INL_H
#endif

#include <hwy/highway.h>

#include "ops/pooling/cpu/micro/reducers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr std::int64_t lanes = lanes_of<Floats>;

/// The lanes of a vector at `start` in a row that lie within its `size` elements.
class Clip {
 public:
  Clip() = default;
  HWY_INLINE Clip(std::int64_t start, std::int64_t size) {
    const hn::RebindToUnsigned<Floats> du;
    const auto places = hn::Iota(du, 0) + hn::Set(du, static_cast<std::uint32_t>(start));
    inside_ = hn::RebindMask(Floats(), places < hn::Set(du, static_cast<std::uint32_t>(size)));
  }

  HWY_INLINE Vector select(Vector inside, Vector outside) const {
    return hn::IfThenElse(inside_, inside, outside);
  }
  // In these two, the other lanes are zero.
  template <class V>
  HWY_INLINE V clipped(V v) const {
    return hn::IfThenElseZero(hn::RebindMask(hn::DFromV<V>(), inside_), v);
  }
  HWY_INLINE Vector load(const float* from) const {
    return hn::MaskedLoad(inside_, Floats(), from);
  }
  HWY_INLINE void store(Vector v, float* to) const {
    // AVX2's masked store is slow on some processors.
    if (!has_mask_registers && hn::AllTrue(Floats(), inside_)) {
      return hn::StoreU(v, Floats(), to);
    }
    hn::BlendedStore(v, inside_, Floats(), to);
  }

 private:
  hn::Mask<Floats> inside_;
};

/// Where to access a vector at `start` in a row of `size`. One that is far outside stays at the
/// row's start, because even a masked access to an absent page is slow.
HWY_INLINE std::int64_t near_row(std::int64_t start, std::int64_t size) {
  return start >= -slide_margin && start + lanes <= size + slide_margin ? start : 0;
}

/// A SlideWindow that the compiler knows.
template <int Size, int Stride, bool HasPairs, bool IsDeep>
struct Square {
  static constexpr int size = Size;
  static constexpr int stride = Stride;
  /// How many rows of a window the next one has too.
  static constexpr int shared = Size - Stride;
  /// Whether one tap of a vector of windows is every second element of two vectors.
  static constexpr bool has_pairs = HasPairs;
  static constexpr bool is_deep = IsDeep;
};

/// A strip starts at lane `i` of a run of `length`.
struct Place {
  std::int64_t cell;
  std::int64_t i;
  std::int64_t length;
};

/// A microkernel that calls `Strip(slide, taps, place).run(plane, ahead)` for each strip. The last
/// of a cell may overlap the one before it.
template <class Strip>
HWY_FLATTEN void run_strips(const Instruction& instruction, const Batch& batch) {
  // Copies, which no store can change.
  const Slide slide = instruction.slide;
  const std::span<const Tap> taps = instruction.taps;
  const std::int64_t length = instruction.length;
  const std::int64_t last = std::max<std::int64_t>(length - lanes, 0);
  for_each_row(instruction, batch, [&](const Pointers& plane) HWY_ATTR {
    for (std::int64_t cell = 0; cell < slide.cells; ++cell) {
      for (std::int64_t i = 0; i < length; i += lanes) {
        Strip(slide, taps, {cell, std::min(i, last), length}).run(plane, batch.ahead);
      }
    }
  });
}

/// Divides or scales a sum, as the slide asks. `divisors` are those of its lanes.
HWY_INLINE Vector finish_sum(const Slide& slide, Vector sum, Vector divisors) {
  if (slide.combiner == Combiner::mean) return sum / divisors;
  return slide.combiner == Combiner::scaled_sum ? sum * divisors : sum;
}

inline constexpr int largest_square = 7;

/// The widest window for which strips are the quicker way.
template <class Window>
constexpr int largest_size() {
  if (!simd::HWY_NAMESPACE::conversion::has_masked_load<float>) return 0;
  if (Window::is_deep) return has_mask_registers ? 3 : 0;
  if (Window::stride == 1) return has_mask_registers ? largest_square : 5;
  if (has_mask_registers) return 5;
  return Window::has_pairs ? 3 : 0;
}

template <template <class> class Strip, class Window>
Microkernel strips_if_any() {
  if constexpr (Window::size <= largest_size<Window>()) {
    if constexpr (Strip<Window>::exists) return run_strips<Strip<Window>>;
  }
  return nullptr;
}

template <template <class> class Strip, int Size, bool IsDeep>
Microkernel strips_by_stride(const SlideWindow& window) {
  // Across channels, a narrower strip would use half of each cache line that it fetches.
  if (window.stride > 2 || (window.has_channels && !has_mask_registers)) return nullptr;
  if (window.stride == 1) return strips_if_any<Strip, Square<Size, 1, false, IsDeep>>();
  return window.has_channels ? strips_if_any<Strip, Square<Size, 2, false, IsDeep>>()
                             : strips_if_any<Strip, Square<Size, 2, true, IsDeep>>();
}

template <template <class> class Strip, int Size = 2>
Microkernel strips_for(const SlideWindow& window) {
  if (window.size == Size) {
    return window.is_deep ? strips_by_stride<Strip, Size, true>(window)
                          : strips_by_stride<Strip, Size, false>(window);
  }
  if constexpr (Size < largest_square) return strips_for<Strip, Size + 1>(window);
  return nullptr;
}

}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
