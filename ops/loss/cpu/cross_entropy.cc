// Each row is copied into scratch, dense and in whole vectors, whatever its type and stride.

#include "ops/loss/cross_entropy.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "core/simd/target_name.h"
#include "ops/floating.h"
#include "tarn/core/backend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/loss/cpu/cross_entropy.cc"
#include <hwy/foreach_target.h>

#include "core/simd/convert-inl.h"
#include "core/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::losses::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = tarn::simd::HWY_NAMESPACE;

constexpr auto alignment = static_cast<std::int64_t>(Backend::alignment);

template <class V>
struct Softmax {
  V largest;
  V total;  ///< of exp(logit - largest)
};

/// Writes exp(logit - largest) for a row that is padded with -infinity.
template <class V>
Softmax<V> exponentiate(const V* logits, V* powers, std::int64_t count) {
  const hn::ScalableTag<V> d;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  auto largest = hn::LoadU(d, logits);
  for (auto i = lanes; i < count; i += lanes) largest = hn::Max(largest, hn::LoadU(d, logits + i));
  // A NaN may be passed over here, but it reaches the total.
  largest = hn::MaxOfLanes(d, largest);
  auto total = hn::Zero(d);
  for (std::int64_t i = 0; i < count; i += lanes) {
    const auto power = simd::exp(d, hn::LoadU(d, logits + i) - largest);
    hn::StoreU(power, d, powers + i);
    total += power;
  }
  return {hn::GetLane(largest), hn::GetLane(hn::SumOfLanes(d, total))};
}

template <class T>
class Engine {
 public:
  Engine(const Plan& plan, int threads)
      : plan_(plan),
        padded_(round_up(plan.classes, alignment / std::int64_t{sizeof(V)})),
        threads_(threads_for(plan.rows * padded_ * element_cost, threads)) {}

  /// The class weights, two rows for each thread, and the scores.
  std::size_t scratch_bytes() const {
    return static_cast<std::size_t>(padded_ * (1 + 2 * threads_)) * sizeof(V) +
           static_cast<std::size_t>(plan_.rows) * sizeof(Score);
  }

  void operator()(const KernelCall& call) const {
    const Operands<T> tensors(call);
    V* const weights = reinterpret_cast<V*>(call.scratch);
    auto* const scores = reinterpret_cast<Score*>(weights + padded_ * (1 + 2 * threads_));
    Tally tally{};
    for (std::int64_t c = 0; c < plan_.classes; ++c) {
      weights[c] = tensors.class_weights != nullptr ? V(tensors.class_weights[c]) : V(1);
      tally.class_weight += weights[c];
    }
    for (const std::int64_t label : std::span(tensors.labels, tensors.labels + plan_.rows)) {
      if (plan_.is_ignored(label)) continue;
      if (!plan_.is_class(label)) return call.fail(label);
      tally = tally + Tally{1, weights[label], 0};
    }
    parallel_for(plan_.rows, threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      V* const staged = weights + padded_ * (1 + 2 * thread);
      std::fill(staged + plan_.classes, staged + padded_, -std::numeric_limits<V>::infinity());
      for (std::int64_t row = begin; row < end; ++row) {
        scores[row] = run_row(tensors, row, tally, weights, staged);
      }
    });
    Score total{};
    for (std::int64_t row = 0; row < plan_.rows; ++row) total = total + scores[row];
    tensors.report(plan_, tally, total, []<class To>(Request request, To* to, double value) {
      if (request != Request::null) *to = To(request == Request::add ? *to + value : value);
    });
  }

 private:
  using V = std::conditional_t<std::is_same_v<T, double>, double, float>;
  /// An element takes about as long as copying this many bytes would.
  static constexpr std::int64_t element_cost = 32;

  Score run_row(const Operands<T>& tensors, std::int64_t row, const Tally& tally, const V* weights,
                V* logits) const {
    const std::int64_t label = tensors.labels[row];
    V* const slopes = logits + padded_;
    if (plan_.is_ignored(label)) {
      std::fill_n(slopes, plan_.classes, V(0));
      store_gradient(slopes, tensors.gradient, row);
      return {};
    }
    load(tensors.logits + plan_.start_of(row), logits);
    const auto [largest, total] = exponentiate(logits, slopes, plan_.classes);
    const V log_total = std::log(total);
    const Target<V> target(plan_, tally, weights[label]);

    const bool is_hit = std::find(logits, logits + label + 1, largest) == logits + label;
    Score score{0, is_hit ? 1.0 : 0.0};
    const std::int64_t last = target.spread != 0 ? plan_.classes : label + 1;
    for (std::int64_t c = target.spread != 0 ? 0 : label; c < last; ++c) {
      score.loss += loss_part(target.of(weights[c], c == label), logits[c] - largest - log_total);
    }
    const V scale = target.mass / total;
    for (std::int64_t c = 0; c < plan_.classes; ++c) {
      slopes[c] = slopes[c] * scale - target.of(weights[c], false);
    }
    slopes[label] -= target.peak;
    store_gradient(slopes, tensors.gradient, row);
    return score;
  }

  void load(const T* from, V* to) const {
    const hn::ScalableTag<V> d;
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    std::int64_t c = 0;
    for (; plan_.inner == 1 && c + lanes <= plan_.classes; c += lanes) {
      hn::StoreU(simd::load_as(d, from + c), d, to + c);
    }
    for (; c < plan_.classes; ++c) to[c] = V(from[c * plan_.inner]);
  }

  void store_gradient(const V* slopes, T* gradient, std::int64_t row) const {
    const Request request = plan_.requests[CrossEntropyOutput::gradient];
    if (request == Request::null) return;
    const hn::ScalableTag<V> d;
    const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
    gradient += plan_.start_of(row);
    std::int64_t c = 0;
    for (; plan_.inner == 1 && request == Request::write && c + lanes <= plan_.classes;
         c += lanes) {
      simd::store_as(d, hn::LoadU(d, slopes + c), gradient + c);
    }
    for (; c < plan_.classes; ++c) {
      T& to = gradient[c * plan_.inner];
      to = T(request == Request::add ? V(to) + slopes[c] : slopes[c]);
    }
  }

  Plan plan_;
  std::int64_t padded_;
  int threads_;
};

Kernel prepare_here(const KernelSpec& spec) {
  const Plan plan(spec);
  return visit_floating(spec.inputs[0].dtype, [&]<class T>(std::type_identity<T>) {
    const Engine<T> engine(plan, spec.threads);
    return Kernel{.run = engine,
                  .name = "cross-entropy " + target_name(HWY_TARGET),
                  .scratch_bytes = engine.scratch_bytes(),
                  .explain_failure = explain_bad_label(plan)};
  });
}

}  // namespace tarn::losses::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::losses::cpu {

HWY_EXPORT(prepare_here);

Kernel prepare_cross_entropy(const KernelSpec& spec) {
  return HWY_DYNAMIC_DISPATCH(prepare_here)(spec);
}

}  // namespace tarn::losses::cpu
#endif
