#include <algorithm>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/dropout/plan.h"
#include "ops/floating.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/dropout/cpu/kernel.cc"
#include <hwy/foreach_target.h>

#include "core/simd/extent-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::dropouts::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;

/// The generator on as many words as `D` has lanes.
template <class D>
struct Generator {
  using Tag = hn::Rebind<std::uint32_t, D>;
  using Word = hn::Vec<Tag>;

  static Word word(std::uint32_t number) { return hn::Set(Tag(), number); }
  template <int Count>
  static Word shift_right(Word bits) {
    return hn::ShiftRight<Count>(bits);
  }

#include "ops/dropout/generator-inl.h"

  static hn::Vec<D> draw(const Keys& keys, Word counters) {
    const auto numbers = hn::BitCast(hn::RebindToSigned<Tag>(), random_number(keys, counters));
    if constexpr (sizeof(hn::TFromD<D>) == 4) {
      return hn::ConvertTo(D(), numbers);
    } else {
      return hn::PromoteTo(D(), numbers);
    }
  }
};

template <class T>
HWY_FLATTEN void drop(const Plan& given, const KernelCall& call, std::int64_t begin,
                      std::int64_t end) {
  using Lane = std::conditional_t<std::is_same_v<T, double>, double, float>;
  const hn::ScalableTag<Lane> d;
  using Random = Generator<hn::ScalableTag<Lane>>;
  const Plan plan = given;
  const Keys keys = plan.keys(call.input<std::int64_t>(1));
  const T* const x = call.input<T>(0);
  T* const y = call.output<T>(0);
  const auto threshold = hn::Set(d, static_cast<Lane>(plan.threshold));
  const auto gain = hn::Set(d, static_cast<Lane>(plan.gain));
  const auto step = Random::word(plan.counter(0, 0, static_cast<std::int64_t>(hn::Lanes(d))));
  const auto of_lanes = hn::Iota(typename Random::Tag(), 0) * Random::word(plan.counter(0, 0, 1));

  std::int64_t column = begin % plan.columns;
  std::int64_t row = begin / plan.columns % plan.rows;
  std::int64_t outer = begin / plan.columns / plan.rows;
  while (begin < end) {
    const std::int64_t last = std::min(begin + plan.columns - column, end);
    auto counters = of_lanes + Random::word(plan.counter(outer, row, column));
    simd::for_each_vector(d, begin, last, [&](std::int64_t i, auto extent) HWY_ATTR {
      auto value = hn::IfThenZeroElse(Random::draw(keys, counters) < threshold,
                                      extent.load(d, x + i) * gain);
      if (plan.adds) value += extent.load(d, y + i);
      extent.store(d, value, y + i);
      counters += step;
    });
    begin = last;
    column = 0;
    if (++row < plan.rows) continue;
    row = 0;
    ++outer;
  }
}

Kernel prepare_for_target(const Plan& plan, int threads) {
  const auto kernel =
      visit_floating(plan.dtype, []<class T>(std::type_identity<T>) { return &drop<T>; });
  threads = threads_for(2 * plan.size * static_cast<std::int64_t>(size_of(plan.dtype)), threads);
  const auto run = [=](const KernelCall& call) {
    parallel_for(plan.size, threads, [&](std::int64_t begin, std::int64_t end, int) {
      kernel(plan, call, begin, end);
    });
  };
  return {.run = run, .name = "dropout " + target_name(HWY_TARGET)};
}

}  // namespace tarn::dropouts::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::dropouts::cpu {

HWY_EXPORT(prepare_for_target);

Kernel prepare(const Plan& plan, int threads) {
  return HWY_DYNAMIC_DISPATCH(prepare_for_target)(plan, threads);
}

}  // namespace tarn::dropouts::cpu
#endif
