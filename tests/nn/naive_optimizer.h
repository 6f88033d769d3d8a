#pragma once

#include <cmath>
#include <vector>

#include "tarn/nn/optimizers.h"

namespace tarn::test {

inline std::vector<nn::Optimizer> some_optimizers() {
  return {nn::Sgd{.learning_rate = 0.1, .weight_decay = 0.1},
          nn::Sgd{.learning_rate = 0.05, .momentum = 0.9},
          nn::Sgd{.learning_rate = 0.05, .momentum = 0.8, .nesterov = true, .weight_decay = 0.1},
          nn::Adam{.learning_rate = 0.02, .beta1 = 0.8, .epsilon = 1e-3, .weight_decay = 0.1},
          nn::AdamW{.learning_rate = 0.02, .beta2 = 0.9, .weight_decay = 0.3}};
}

/// The algorithms as PyTorch's manual states them, for one parameter.
class NaiveOptimizer {
 public:
  explicit NaiveOptimizer(const nn::Optimizer& optimizer) : optimizer_(optimizer) {}

  void step(std::vector<double>& weights, const std::vector<double>& gradient, double rate,
            double gradient_scale) {
    ++step_;
    state_.resize(weights.size());
    const auto step_all = [&](const auto& kind) {
      for (std::size_t i = 0; i < weights.size(); ++i) {
        weights[i] -= rate * direction(kind, weights[i], gradient[i] * gradient_scale, state_[i]);
      }
    };
    std::visit(step_all, optimizer_);
  }

 private:
  struct State {
    double m = 0;
    double v = 0;
  };

  static double direction(const nn::Sgd& o, double weight, double g, State& state) {
    g += o.weight_decay * weight;
    state.m = o.momentum * state.m + g;
    return o.nesterov ? g + o.momentum * state.m : state.m;
  }

  double direction(const nn::Adam& o, double weight, double g, State& state) const {
    g += o.weight_decay * weight;
    state.m = o.beta1 * state.m + (1 - o.beta1) * g;
    state.v = o.beta2 * state.v + (1 - o.beta2) * g * g;
    return state.m / (1 - std::pow(o.beta1, step_)) /
           (std::sqrt(state.v / (1 - std::pow(o.beta2, step_))) + o.epsilon);
  }

  double direction(const nn::AdamW& o, double weight, double g, State& state) const {
    return o.weight_decay * weight +
           direction(nn::Adam{0, o.beta1, o.beta2, o.epsilon}, weight, g, state);
  }

  nn::Optimizer optimizer_;
  int step_ = 0;
  std::vector<State> state_;
};

}  // namespace tarn::test
