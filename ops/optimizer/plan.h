#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"

namespace tarn::optimizers {

enum Input : std::size_t {
  weights_input,
  gradient_input,
  controls_input,
  scale_input,
  state_input
};

/// A rule's value is how many tensors of state it has.
enum class Rule : std::uint8_t { sgd, momentum, adam };

/// The type of the gradient, the state and the arithmetic, for weights of `T`.
template <class T>
using Precise = std::conditional_t<std::is_same_v<T, double>, double, float>;

struct Plan {
  Rule rule = Rule::sgd;
  DType dtype = DType::float32;
  std::int64_t size = 0;
  double rate_scale = 1;
  double decay_in_gradient = 0;
  double decay_in_weights = 0;
  /// Also SGD's momentum.
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  bool nesterov = false;
};

Plan make_plan(const KernelSpec& spec);

/// What one step multiplies by, as numbers or as vectors.
template <class V>
struct Coefficients {
  V gradient_scale;
  V decay;
  V shrink;
  V step_size;
  V beta1;
  V beta2;
  V rest_of_beta1;
  V rest_of_beta2;
  V root_correction;
  V epsilon;
  bool nesterov;
};

TARN_HOST_DEVICE inline Coefficients<double> coefficients_of(const Plan& plan,
                                                             const double* controls,
                                                             double gradient_scale) {
  const double rate = controls[0] * plan.rate_scale;
  const double step = controls[1];
  const bool is_adam = plan.rule == Rule::adam;
  return {.gradient_scale = gradient_scale,
          .decay = plan.decay_in_gradient,
          .shrink = 1 - rate * plan.decay_in_weights,
          .step_size = is_adam ? rate / (1 - std::pow(plan.beta1, step)) : rate,
          .beta1 = plan.beta1,
          .beta2 = plan.beta2,
          .rest_of_beta1 = 1 - plan.beta1,
          .rest_of_beta2 = 1 - plan.beta2,
          .root_correction = is_adam ? 1 / std::sqrt(1 - std::pow(plan.beta2, step)) : 1,
          .epsilon = plan.epsilon,
          .nesterov = plan.nesterov};
}

/// The tensors of one call. State that the rule does not have is null.
template <class T>
struct Operands {
  explicit Operands(const KernelCall& call)
      : weights(call.state<T>(weights_input)),
        gradient(call.input<Precise<T>>(gradient_input)),
        controls(call.input<double>(controls_input)),
        gradient_scale(call.input<double>(scale_input)) {
    for (std::size_t i = state_input; i < call.inputs.size(); ++i) {
      state[i - state_input] = call.state<Precise<T>>(i);
    }
  }

  T* weights;
  const Precise<T>* gradient;
  const double* controls;
  const double* gradient_scale;
  Precise<T>* state[2]{};
};

/// A gradient below this in magnitude has a finite square.
template <class T>
inline constexpr T gradient_limit = static_cast<T>(std::is_same_v<T, double> ? 0x1p512 : 0x1p64);

/// False for NaN.
template <class T>
TARN_HOST_DEVICE bool is_usable(T gradient) {
  return std::fabs(gradient) < gradient_limit<T>;
}

/// A kernel of CheckGradient, whose `run` reports an offending element as the bits of a double.
Kernel gradient_check_kernel(std::string name, std::function<void(const KernelCall&)> run);

namespace cpu {
Kernel prepare(const Plan& plan, int threads);
Kernel prepare_gradient_check(const KernelSpec& spec);
}  // namespace cpu

}  // namespace tarn::optimizers
