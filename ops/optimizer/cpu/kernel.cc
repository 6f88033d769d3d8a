#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/floating.h"
#include "ops/optimizer/plan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/optimizer/cpu/kernel.cc"
#include <hwy/foreach_target.h>

#include "core/simd/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::optimizers::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;

template <class V>
HWY_INLINE V splat(double value) {
  const hn::DFromV<V> d;
  return hn::Set(d, static_cast<hn::TFromD<decltype(d)>>(value));
}

template <class V>
HWY_INLINE V square_root(V x) {
  return hn::Sqrt(x);
}

template <class V>
HWY_INLINE V without_subnormals(V x) {
  return hn::IfThenZeroElse(hn::Abs(x) < splat<V>(std::numeric_limits<hn::TFromV<V>>::min()), x);
}

#include "ops/optimizer/formulas-inl.h"

/// A whole vector, or with `count`, a part of one.
template <Rule R, class T, class V, class... Count>
HWY_INLINE void update_vector(const Coefficients<V>& c, const Operands<T>& tensors, std::int64_t at,
                              Count... count) {
  const hn::DFromV<V> d;
  constexpr int states = static_cast<int>(R);
  V state[2];
  for (int i = 0; i < states; ++i) state[i] = simd::load_as(d, tensors.state[i] + at, count...);
  const V weight = updated<R>(c, simd::load_as(d, tensors.weights + at, count...),
                              simd::load_as(d, tensors.gradient + at, count...), state);
  simd::store_as(d, weight, tensors.weights + at, count...);
  for (int i = 0; i < states; ++i) simd::store_as(d, state[i], tensors.state[i] + at, count...);
}

template <Rule R, class T>
void update_range(const Plan& plan, const KernelCall& call, std::int64_t at, std::int64_t end) {
  const hn::ScalableTag<Precise<T>> d;
  const Operands<T> tensors(call);
  const auto c = coefficients_as<hn::Vec<decltype(d)>>(
      coefficients_of(plan, tensors.controls, *tensors.gradient_scale));
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  for (; at + lanes <= end; at += lanes) update_vector<R>(c, tensors, at);
  if (at < end) update_vector<R>(c, tensors, at, static_cast<std::size_t>(end - at));
}

Kernel prepare_here(const Plan& plan, int most_threads) {
  const auto update = visit_floating(plan.dtype, [&]<class T>(std::type_identity<T>) {
    return plan.rule == Rule::sgd        ? update_range<Rule::sgd, T>
           : plan.rule == Rule::momentum ? update_range<Rule::momentum, T>
                                         : update_range<Rule::adam, T>;
  });
  const auto tensors = 2 + static_cast<std::int64_t>(plan.rule);
  const int threads = threads_for(plan.size * tensors * std::int64_t{sizeof(float)}, most_threads);
  const auto run = [=](const KernelCall& call) {
    parallel_for(plan.size, threads, [&](std::int64_t begin, std::int64_t end, int) {
      update(plan, call, begin, end);
    });
  };
  return {.run = run, .name = "update " + target_name(HWY_TARGET)};
}

template <class T>
bool all_usable(const T* gradient, std::int64_t at, std::int64_t end) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  const auto limit = hn::Set(d, gradient_limit<T>);
  auto within = hn::Zero(d) < limit;
  for (; at + lanes <= end; at += lanes) {
    within = hn::And(within, hn::Abs(hn::LoadU(d, gradient + at)) < limit);
  }
  return hn::AllTrue(d, within) && std::all_of(gradient + at, gradient + end, is_usable<T>);
}

template <class T>
Kernel prepare_check_of(std::int64_t size, int most_threads) {
  const int threads = threads_for(size * std::int64_t{sizeof(T)}, most_threads);
  return gradient_check_kernel("check " + target_name(HWY_TARGET), [=](const KernelCall& call) {
    const T* const gradient = call.input<T>(0);
    std::atomic<bool> is_spoilt = false;
    parallel_for(size, threads, [&](std::int64_t begin, std::int64_t end, int) {
      if (!all_usable(gradient, begin, end)) is_spoilt = true;
    });
    if (!is_spoilt) return;
    const double first = *std::find_if_not(gradient, gradient + size, is_usable<T>);
    call.fail(std::bit_cast<std::int64_t>(first));
  });
}

Kernel prepare_check_here(const KernelSpec& spec) {
  const TensorType& type = spec.inputs[0];
  return type.dtype == DType::float64 ? prepare_check_of<double>(type.size(), spec.threads)
                                      : prepare_check_of<float>(type.size(), spec.threads);
}

}  // namespace tarn::optimizers::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::optimizers::cpu {

HWY_EXPORT(prepare_here);
HWY_EXPORT(prepare_check_here);

Kernel prepare(const Plan& plan, int threads) {
  return HWY_DYNAMIC_DISPATCH(prepare_here)(plan, threads);
}

Kernel prepare_gradient_check(const KernelSpec& spec) {
  return HWY_DYNAMIC_DISPATCH(prepare_check_here)(spec);
}

}  // namespace tarn::optimizers::cpu
#endif
