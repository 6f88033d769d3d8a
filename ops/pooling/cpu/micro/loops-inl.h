// The loops that every microkernel shares.

#if defined(TARN_POOLING_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_POOLING_LOOPS_INL_H
#undef TARN_POOLING_LOOPS_INL_H
#else
#define TARN_POOLING_LOOPS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "core/arithmetic.h"
#include "ops/pooling/cpu/micro/dispatch.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE T* as(std::byte* pointer) {
  return reinterpret_cast<T*>(pointer);
}

template <class D>
inline constexpr auto lanes_of = static_cast<std::int64_t>(hn::MaxLanes(D()));

/// Calls `body(0)` to `body(Count - 1)` with no loop, so that arrays stay in registers.
template <int Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(body);
    body(Count - 1);
  }
}

HWY_INLINE void advance(Pointers& pointers, const Loop& loop) {
  unrolled<operand_count>([&](int operand) HWY_ATTR { pointers[operand] += loop.step[operand]; });
}

template <class Body>
HWY_INLINE void for_each_row(const Instruction& instruction, const Batch& batch, const Body& body) {
  const std::int64_t row_count = batch.rows;
  Pointers plane = batch.pointers;
  const Loop rows = instruction.loops[0];
  const Loop planes = instruction.loops[1];
  for (std::int64_t i = batch.planes; i > 0; --i, advance(plane, planes)) {
    Pointers row = plane;
    for (std::int64_t j = row_count; j > 0; --j, advance(row, rows)) body(row);
  }
}

/// `Count` vectors side by side. The last may overlap the one before it, and a row's last pack may
/// overlap the pack before it, so there are no partial vectors and no access past a row.
template <class Tag, int Vectors>
struct Pack {
  using D = Tag;
  static constexpr int count = Vectors;

  /// The position in the row of one of the vectors.
  HWY_INLINE std::int64_t operator[](int vector) const {
    return first + (vector + 1 < count || count == 1 ? vector * lanes_of<D> : last);
  }

  std::int64_t first;
  std::int64_t last;
};

/// A microkernel that calls `Routine(instruction)(row, pack)` all along each row. Because packs
/// overlap, the routine's outputs must be apart from its inputs.
template <class Routine, class D, int Count>
HWY_FLATTEN void run_packs(const Instruction& instruction, const Batch& batch) {
  const Routine routine(instruction);
  const std::int64_t span = std::min(batch.length, Count * lanes_of<D>);
  const std::int64_t last_pack = batch.length - span;
  for_each_row(instruction, batch, [&](const Pointers& row) HWY_ATTR {
    for (std::int64_t i = 0;; i = std::min(i + span, last_pack)) {
      routine(row, Pack<D, Count>{i, span - lanes_of<D>});
      if (i == last_pack) break;
    }
  });
}

/// Doubles are rare, so they get fewer variants.
template <class Lane>
inline constexpr int widest_pack = std::is_same_v<Lane, double> ? 2 : 4;

/// The pack, of at most `Most` vectors, that covers a row of this length with the least waste.
/// Short rows get narrower vectors; the caller promises at least `Shortest` elements. It is null
/// for a row that AVX2's kernels serve as well: see TARN_PICK_PACKS.
template <class Routine, class Lane, int Most, int Shortest = 1, class D = hn::ScalableTag<Lane>>
Microkernel pack_for(std::int64_t length) {
  if constexpr (sizeof(hn::Vec<D>) > 32 && (HWY_TARGETS & HWY_AVX2) != 0) {
    if (length < lanes_of<D>) return nullptr;
  } else if constexpr (lanes_of<D> > Shortest) {
    if (length < lanes_of<D>) {
      return pack_for<Routine, Lane, std::min(Most, 2), Shortest, hn::Half<D>>(length);
    }
  }
  const std::int64_t vectors = ceil_div(std::max<std::int64_t>(length, 1), lanes_of<D>);
  const std::int64_t even_share = ceil_div(vectors, ceil_div<std::int64_t>(vectors, Most));
  if constexpr (Most >= 4) {
    if (even_share == 4) return run_packs<Routine, D, 4>;
    if (even_share == 3) return run_packs<Routine, D, 3>;
  }
  if constexpr (Most >= 2 && lanes_of<D> > 1) {
    if (even_share >= 2) return run_packs<Routine, D, 2>;
  }
  return run_packs<Routine, D, 1>;
}

/// Calls `body(row, i)` for whole vectors and `body(row, i, count)` for a partial one, with no
/// element seen twice.
template <class D, class Body>
HWY_INLINE void for_each_vector(D, const Instruction& instruction, const Batch& batch,
                                const Body& body) {
  const std::int64_t length = batch.length;
  for_each_row(instruction, batch, [&](const Pointers& row) HWY_ATTR {
    std::int64_t i = 0;
    for (; i + lanes_of<D> <= length; i += lanes_of<D>) body(row, i);
    if (i < length) body(row, i, static_cast<std::size_t>(length - i));
  });
}

/// Ranks as the workspace has them. They are whole numbers, so adding a large power of two leaves
/// them in the fraction's bits. Those of -inf are zero, which is how the workspace says "none".
template <class Stored, class D>
HWY_INLINE auto stored_ranks(D d, hn::Vec<D> ranks) {
  using Lane = hn::TFromD<D>;
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, ranks + hn::Set(d, hwy::MantissaEnd<Lane>()));
  if constexpr (sizeof(Stored) < sizeof(Lane)) {
    return hn::TruncateTo(hn::Rebind<Stored, D>(), bits);
  } else {
    return bits & hn::Set(du, hwy::MantissaMask<Lane>());
  }
}

/// Calls `visitor(std::type_identity<Lane>{})`.
template <class Visitor>
Microkernel visit_floating_lane(DType lane, const Visitor& visitor) {
  if (lane == DType::float64) return visitor(std::type_identity<double>());
  return visitor(std::type_identity<float>());
}

}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
