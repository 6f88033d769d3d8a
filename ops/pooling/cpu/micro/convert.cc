// The microkernels between a tensor's element type and the lanes that pooling computes in.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/cpu/micro/convert.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/simd/convert-inl.h"
#include "ops/pooling/cpu/micro/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::pooling::cpu::HWY_NAMESPACE {
namespace {

using simd::HWY_NAMESPACE::load_as;
using simd::HWY_NAMESPACE::store_as;

template <class From, class To>
struct Convert {
  explicit Convert(const Instruction&) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    const typename P::D d;
    unrolled<P::count>([&](int v) HWY_ATTR {
      store_as(d, load_as(d, as<From>(row[input]) + pack[v]), as<To>(row[output]) + pack[v]);
    });
  }
};

template <class Lane, class Stored>
struct StoreRanks {
  explicit StoreRanks(const Instruction&) {}

  template <class P>
  HWY_INLINE void operator()(const Pointers& row, P pack) const {
    const typename P::D d;
    unrolled<P::count>([&](int v) HWY_ATTR {
      hn::StoreU(stored_ranks<Stored>(d, hn::LoadU(d, as<Lane>(row[input]) + pack[v])),
                 hn::Rebind<Stored, decltype(d)>(), as<Stored>(row[output]) + pack[v]);
    });
  }
};

template <class Lane, class Element>
HWY_FLATTEN void narrow_and_add(const Instruction& instruction, const Batch& batch) {
  const hn::ScalableTag<Lane> d;
  for_each_vector(d, instruction, batch,
                  [d](const Pointers& row, std::int64_t i, auto... count) HWY_ATTR {
                    auto result = load_as(d, as<Lane>(row[input]) + i, count...);
                    if constexpr (std::is_integral_v<Element>) result = hn::Round(result);
                    Element* const to = as<Element>(row[output]) + i;
                    store_as(d, load_as(d, to, count...) + result, to, count...);
                  });
}

template <class Lane, class Element>
Microkernel conversion_for(Conversion conversion, std::int64_t length) {
  switch (conversion) {
    case Conversion::widen:
      return pack_for<Convert<Element, Lane>, Lane, widest_pack<Lane>>(length);
    case Conversion::narrow: return pack_for<Convert<Lane, Element>, Lane, 1>(length);
    default: return narrow_and_add<Lane, Element>;
  }
}

Microkernel pick_rank_store(DType lane, int bytes, std::int64_t length) {
  if (bytes == 8) return pack_for<StoreRanks<double, std::uint64_t>, double, 1>(length);

  return visit_floating_lane(lane, [&]<class Lane>(std::type_identity<Lane>) {
    if (bytes == 4) return pack_for<StoreRanks<Lane, std::uint32_t>, Lane, 1>(length);
    return bytes == 2 ? pack_for<StoreRanks<Lane, std::uint16_t>, Lane, 1>(length)
                      : pack_for<StoreRanks<Lane, std::uint8_t>, Lane, widest_pack<Lane>>(length);
  });
}

Microkernel pick_conversion(Conversion conversion, DType lane, DType element,
                            const Instruction& instruction) {
  const std::int64_t length = instruction.length;
  if (element == DType::float64) return conversion_for<double, double>(conversion, length);
  return visit_floating_lane(lane, [&]<class Lane>(std::type_identity<Lane>) {
    switch (element) {
      case DType::float16: return conversion_for<Lane, float16>(conversion, length);
      case DType::bfloat16: return conversion_for<Lane, bfloat16>(conversion, length);
      case DType::int8: return conversion_for<Lane, std::int8_t>(conversion, length);
      case DType::uint8: return conversion_for<Lane, std::uint8_t>(conversion, length);

      default: return conversion_for<Lane, float>(conversion, length);
    }
  });
}

}  // namespace
}  // namespace tarn::pooling::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::pooling::cpu {

HWY_EXPORT(pick_conversion);
HWY_EXPORT(pick_rank_store);

Microkernel rank_store_kernel(DType lane, int bytes, const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_rank_store, lane, bytes, instruction.length);
}

Microkernel conversion_kernel(Conversion conversion, DType lane, DType element,
                              const Instruction& instruction) {
  return TARN_PICK_PACKS(pick_conversion, conversion, lane, element, instruction);
}

}  // namespace tarn::pooling::cpu
#endif
