// Cross-entropy in three launches, with a warp for each row in the second; and CheckRange.

#include <cmath>
#include <limits>

#include "core/cuda/collective.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "graph/cuda/failure.h"
#include "ops/cuda/families.h"
#include "ops/floating.h"
#include "ops/loss/checks.h"
#include "ops/loss/cross_entropy.h"

namespace tarn::losses::gpu {
namespace {

using namespace tarn::gpu;

struct Sum {
  template <class V>
  __device__ V operator()(const V& a, const V& b) const {
    return a + b;
  }
};

struct Put {
  template <class T>
  __device__ void operator()(Request request, T* to, double value) const {
    if (request == Request::null) return;
    const auto rounded = static_cast<Compute<T>>(value);
    *to = narrow<T>(request == Request::add ? widen(*to) + rounded : rounded);
  }
};

template <class T>
__device__ Compute<T> weight_of(const Operands<T>& tensors, std::int64_t label) {
  return tensors.class_weights != nullptr ? widen(tensors.class_weights[label]) : 1;
}

template <class T>
__global__ void tally_labels(Plan plan, Operands<T> tensors, Tally* result, FailureReport report) {
  Tally tally{};
  for (auto c = grid_thread(); c < plan.classes; c += grid_threads()) {
    tally.class_weight += weight_of(tensors, c);
  }
  for (auto row = grid_thread(); row < plan.rows; row += grid_threads()) {
    const std::int64_t label = tensors.labels[row];
    if (plan.is_ignored(label)) continue;
    if (plan.is_class(label)) {
      tally = tally + Tally{1, weight_of(tensors, label), 0};
    } else {
      report.fail(label);
    }
  }
  tally = reduce_in_block(tally, Sum());
  if (threadIdx.x == 0) *result = tally;
}

/// The whole warp must call it.
template <class T>
__device__ Score run_row(const Plan& plan, const Operands<T>& tensors, const Tally& tally,
                         std::int64_t row) {
  using V = Compute<T>;
  const std::int64_t label = tensors.labels[row];
  const std::int64_t start = plan.start_of(row);
  const Request request = plan.requests[CrossEntropyOutput::gradient];
  const auto for_each_class = [&](const auto& visit) {
    for (std::int64_t c = threadIdx.x % warp_size; c < plan.classes; c += warp_size) {
      visit(c, start + c * plan.inner);
    }
  };
  const auto put_gradient = [&](std::int64_t at, V slope) {
    if (request != Request::null) Put()(request, tensors.gradient + at, slope);
  };
  if (plan.is_ignored(label) || !plan.is_class(label)) {
    for_each_class([&](std::int64_t, std::int64_t at) { put_gradient(at, 0); });
    return {};
  }

  const auto logit = [&](std::int64_t at) { return widen(tensors.logits[at]); };
  // A NaN is passed over here, but it reaches the total.
  V largest = -std::numeric_limits<V>::infinity();
  for_each_class([&](std::int64_t, std::int64_t at) { largest = std::fmax(largest, logit(at)); });
  largest = reduce_in_warp(largest, [](V a, V b) { return std::fmax(a, b); });
  V total = 0;
  std::int64_t choice = plan.classes;
  for_each_class([&](std::int64_t c, std::int64_t at) {
    total += std::exp(logit(at) - largest);
    if (logit(at) == largest) choice = min_of(choice, c);
  });
  total = reduce_in_warp(total, Sum());
  choice = reduce_in_warp(choice, [](std::int64_t a, std::int64_t b) { return min_of(a, b); });

  const Target<V> target(plan, tally, weight_of(tensors, label));
  const V log_total = std::log(total);
  const V scale = target.mass / total;
  double loss = 0;
  for_each_class([&](std::int64_t c, std::int64_t at) {
    const V wanted = target.of(weight_of(tensors, c), c == label);
    loss += loss_part(wanted, logit(at) - largest - log_total);
    put_gradient(at, std::exp(logit(at) - largest) * scale - wanted);
  });
  return {reduce_in_warp(loss, Sum()), choice == label ? 1.0 : 0.0};
}

template <class T>
__global__ void score_rows(Plan plan, Operands<T> tensors, const Tally* tally, Score* scores) {
  for (auto row = grid_thread() / warp_size; row < plan.rows; row += grid_threads() / warp_size) {
    const Score score = run_row(plan, tensors, *tally, row);
    if (threadIdx.x % warp_size == 0) scores[row] = score;
  }
}

template <class T>
__global__ void sum_scores(Plan plan, Operands<T> tensors, const Tally* tally,
                           const Score* scores) {
  Score total{};
  for (auto row = grid_thread(); row < plan.rows; row += grid_threads())
    total = total + scores[row];
  total = reduce_in_block(total, Sum());
  if (threadIdx.x == 0) tensors.report(plan, *tally, total, Put());
}

template <class T>
void cross_entropy(const Plan& plan, const KernelCall& call) {
  const Operands<T> tensors(call);
  auto* const tally = reinterpret_cast<Tally*>(call.scratch);
  auto* const scores = reinterpret_cast<Score*>(tally + 1);
  const LaunchShape one_block{1};
  launch(tally_labels<T>, one_block, call.stream, plan, tensors, tally, FailureReport(call));
  launch(score_rows<T>, threads_for_each(plan.rows * warp_size), call.stream, plan, tensors, tally,
         scores);
  launch(sum_scores<T>, one_block, call.stream, plan, tensors, tally, scores);
}

Kernel prepare_cross_entropy(const KernelSpec& spec) {
  const Plan plan(spec);
  const auto run = visit_floating(spec.inputs[0].dtype,
                                  []<class T>(std::type_identity<T>) { return &cross_entropy<T>; });
  return {.run = [=](const KernelCall& call) { run(plan, call); },
          .name = "cross-entropy",
          .scratch_bytes = sizeof(Tally) + static_cast<std::size_t>(plan.rows) * sizeof(Score),
          .explain_failure = explain_bad_label(plan)};
}

template <class T>
__global__ void check_elements(RangePlan plan, const T* x, T* y, FailureReport report) {
  for (auto i = grid_thread(); i < plan.size; i += grid_threads()) {
    const auto value = static_cast<double>(widen(x[i]));
    if (!plan.holds(value)) report.fail(bits_as<std::int64_t>(value));
    y[i] = plan.adds ? narrow<T>(widen(y[i]) + widen(x[i])) : x[i];
  }
}

template <class T>
Kernel prepare_check_for(const KernelSpec& spec) {
  return range_kernel(spec, [plan = RangePlan(spec)](const KernelCall& call) {
    launch(check_elements<T>, threads_for_each(plan.size), call.stream, plan, call.input<T>(0),
           call.output<T>(0), FailureReport(call));
  });
}

Kernel prepare_check(const KernelSpec& spec) {
  return visit_checked(spec.inputs[0].dtype,
                       [&]<class T>(std::type_identity<T>) { return prepare_check_for<T>(spec); });
}

}  // namespace
}  // namespace tarn::losses::gpu

void tarn::gpu::register_loss(Registry& registry) {
  registry.at("CrossEntropy").set<FCompute<Gpu>>(losses::gpu::prepare_cross_entropy);
  registry.at("CheckRange").set<FCompute<Gpu>>(losses::gpu::prepare_check);
}
