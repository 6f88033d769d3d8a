#include <limits>

#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "graph/cuda/failure.h"
#include "ops/cuda/families.h"
#include "ops/floating.h"
#include "ops/optimizer/plan.h"

namespace tarn::optimizers::gpu {
namespace {

using namespace tarn::gpu;

/// Enough that the powers in a block's coefficients cost little beside them.
constexpr std::int64_t elements_per_thread = 8;

template <class V>
TARN_HOST_DEVICE V splat(double value) {
  return static_cast<V>(value);
}

template <class V>
TARN_HOST_DEVICE V square_root(V x) {
  return std::sqrt(x);
}

template <class V>
TARN_HOST_DEVICE V without_subnormals(V x) {
  return std::fabs(x) < std::numeric_limits<V>::min() ? V(0) : x;
}

#include "ops/optimizer/formulas-inl.h"

template <Rule R, class T>
__global__ void update(Plan plan, Operands<T> tensors, FailureReport report) {
  using V = Precise<T>;
  constexpr int states = static_cast<int>(R);
  if (report.has_failed()) return;
  auto* const shared = shared_memory<Coefficients<V>>();
  if (threadIdx.x == 0) {
    *shared = coefficients_as<V>(coefficients_of(plan, tensors.controls, *tensors.gradient_scale));
  }
  __syncthreads();
  const Coefficients<V> c = *shared;
  for (auto at = grid_thread(); at < plan.size; at += grid_threads()) {
    V state[2]{};
    for (int i = 0; i != states; ++i) state[i] = tensors.state[i][at];
    const V weight = updated<R>(c, widen(tensors.weights[at]), tensors.gradient[at], state);
    tensors.weights[at] = narrow<T>(weight);
    for (int i = 0; i != states; ++i) tensors.state[i][at] = state[i];
  }
}

template <class T>
Kernel prepare_for(const Plan& plan) {
  const auto kernel = plan.rule == Rule::sgd        ? update<Rule::sgd, T>
                      : plan.rule == Rule::momentum ? update<Rule::momentum, T>
                                                    : update<Rule::adam, T>;
  LaunchShape shape = threads_for_each(ceil_div(plan.size, elements_per_thread));
  shape.shared_bytes = sizeof(Coefficients<Precise<T>>);
  const auto run = [=](const KernelCall& call) {
    launch(kernel, shape, call.stream, plan, Operands<T>(call), FailureReport(call));
  };
  return {.run = run, .name = "update"};
}

Kernel prepare(const KernelSpec& spec) {
  const Plan plan = make_plan(spec);
  return visit_floating(plan.dtype,
                        [&]<class T>(std::type_identity<T>) { return prepare_for<T>(plan); });
}

template <class T>
__global__ void find_unusable(const T* gradient, std::int64_t size, FailureReport report) {
  for (auto at = grid_thread(); at < size; at += grid_threads()) {
    if (!is_usable(gradient[at])) return report.fail(bits_as<std::int64_t, double>(gradient[at]));
  }
}

template <class T>
Kernel prepare_check_of(std::int64_t size) {
  return gradient_check_kernel("check", [size](const KernelCall& call) {
    launch(find_unusable<T>, threads_for_each(ceil_div(size, elements_per_thread)), call.stream,
           call.input<T>(0), size, FailureReport(call));
  });
}

Kernel prepare_gradient_check(const KernelSpec& spec) {
  const TensorType& type = spec.inputs[0];
  return type.dtype == DType::float64 ? prepare_check_of<double>(type.size())
                                      : prepare_check_of<float>(type.size());
}

}  // namespace
}  // namespace tarn::optimizers::gpu

void tarn::gpu::register_optimizer(Registry& registry) {
  for (const char* name : {"SgdUpdate", "AdamUpdate"}) {
    registry.at(name).set<FCompute<Gpu>>(optimizers::gpu::prepare);
  }
  registry.at("CheckGradient").set<FCompute<Gpu>>(optimizers::gpu::prepare_gradient_check);
}
