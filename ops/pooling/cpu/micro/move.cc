// The microkernels that only move data.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/move.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <cstring>
#include <limits>

#include "core/simd/transpose-inl.h"
#include "ops/pooling/cpu/micro/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

template <class Lane, class P>
HWY_INLINE void store_copies(Lane value, const Pointers& row, P pack) {
  const typename P::D d;
  unrolled<P::count>(
      [&](int v) HWY_ATTR { hn::StoreU(hn::Set(d, value), d, as<Lane>(row[output]) + pack[v]); });
}

template <class Lane>
class Fill {
 public:
  /// For integers, -inf stands for their lowest value.
  explicit Fill(const Instruction& instruction)
      : value_(static_cast<Lane>(
            std::is_integral_v<Lane>
                ? std::max<double>(instruction.scalar, std::numeric_limits<Lane>::lowest())
                : instruction.scalar)) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    store_copies(value_, row, pack);
  }

 private:
  Lane value_;
};

template <class Lane>
struct Splat {
  explicit Splat(const Instruction&) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    store_copies(*as<Lane>(row[input]), row, pack);
  }
};

/// Between a row and its `Count` phases: the elements at 0, 1, ... modulo `Count`.
template <class Lane, int Count, Move Direction>
class Phases {
 public:
  explicit Phases(const Instruction& instruction) {
    unrolled<Count>([&](int phase) HWY_ATTR { offsets_[phase] = instruction.taps[phase].offset; });
  }

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    const typename P::D d;
    const Lane* const from = as<Lane>(row[input]);
    Lane* const to = as<Lane>(row[output]);
    hn::Vec<typename P::D> phases[Count];
    if constexpr (Direction == Move::deinterleave) {
      simd::HWY_NAMESPACE::load_interleaved<Count>(d, from + pack[0] * Count, phases);
      unrolled<Count>([&](int i)
                          HWY_ATTR { hn::StoreU(phases[i], d, to + offsets_[i] + pack[0]); });
    } else {
      unrolled<Count>([&](int i)
                          HWY_ATTR { phases[i] = hn::LoadU(d, from + offsets_[i] + pack[0]); });
      simd::HWY_NAMESPACE::store_interleaved<Count>(d, phases, to + pack[0] * Count);
    }
  }

 private:
  std::int64_t offsets_[Count];
};

template <class Lane, Move Direction>
Microkernel phases_for(const Instruction& instruction) {
  switch (instruction.taps.size()) {
    case 2: return pack_for<Phases<Lane, 2, Direction>, Lane, 1>(instruction.length);
    case 3: return pack_for<Phases<Lane, 3, Direction>, Lane, 1>(instruction.length);
    default: return pack_for<Phases<Lane, 4, Direction>, Lane, 1>(instruction.length);
  }
}

/// Whole cache lines go straight to memory, without being read first.
template <class Lane>
void stream(const Instruction& instruction, const Batch& batch) {
  const hn::ScalableTag<std::uint8_t> d;
  constexpr std::uintptr_t line = line_bytes;
  const std::size_t bytes = static_cast<std::size_t>(instruction.length) * sizeof(Lane);
  for_each_row(instruction, batch, [&](const Pointers& row) HWY_ATTR {
    const auto* const from = as<std::uint8_t>(row[input]);
    auto* const to = as<std::uint8_t>(row[output]);
    const std::size_t begin = std::min(-reinterpret_cast<std::uintptr_t>(to) % line, bytes);
    const std::size_t end = bytes - (bytes - begin) % line;
    std::memcpy(to, from, begin);
    for (std::size_t i = begin; i < end; i += hn::Lanes(d)) {
      batch.ahead.advance(lanes_of<hn::ScalableTag<Lane>>);
      hn::Stream(hn::LoadU(d, from + i), d, to + i);
    }
    std::memcpy(to + end, from + end, bytes - end);
  });
  hwy::FlushStream();
}

template <class Lane>
void transpose(const Instruction& instruction, const Batch& batch) {
  const Loop& rows = instruction.loops[0];
  batch.ahead.advance(rows.count * instruction.length);
  constexpr auto bytes = static_cast<std::int64_t>(sizeof(Lane));
  simd::HWY_NAMESPACE::transpose(as<const Lane>(batch.pointers[input]), rows.step[input] / bytes,
                                 as<Lane>(batch.pointers[output]), rows.step[output] / bytes,
                                 rows.count, instruction.length);
}

/// The 16-bit floats move as their bits.
template <class Visitor>
Microkernel visit_lane(DType lane, const Visitor& visitor) {
  if (lane == DType::int8) return visitor(std::type_identity<std::int8_t>());
  if (lane == DType::uint8) return visitor(std::type_identity<std::uint8_t>());
  if (size_of(lane) == 2) return visitor(std::type_identity<std::uint16_t>());
  return visit_floating_lane(lane, visitor);
}

Microkernel pick_move(Move move, DType lane, const Instruction& instruction) {
  return visit_lane(lane, [&]<class Lane>(std::type_identity<Lane>) -> Microkernel {
    if (move == Move::fill) return pack_for<Fill<Lane>, Lane, 2>(instruction.length);
    // Signs mean nothing to the rest.
    using Bits = std::conditional_t<sizeof(Lane) == 1, std::uint8_t, Lane>;
    if (move == Move::stream) return stream<Bits>;
    if (move == Move::transpose) return transpose<Bits>;
    if (move == Move::deinterleave) return phases_for<Bits, Move::deinterleave>(instruction);
    if constexpr (std::is_floating_point_v<Lane>) {
      if (move == Move::splat) return pack_for<Splat<Lane>, Lane, 4>(instruction.length);
      return phases_for<Lane, Move::interleave>(instruction);
    }
    return nullptr;
  });
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_move);

Microkernel move_kernel(Move move, DType lane, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_move, move, lane, instruction);
}

}  // namespace tarn::pooling::cpu
#endif
