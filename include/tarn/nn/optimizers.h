#pragma once

// Optimisers, with PyTorch's arithmetic and defaults, and schedules for their learning rate.

#include <cstdint>
#include <functional>
#include <variant>

namespace tarn::nn {

struct Sgd {
  double learning_rate = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
};

/// Its weight decay is added to the gradient.
struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
};

/// Its weight decay shrinks the weights directly.
struct AdamW {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;
};

using Optimizer = std::variant<Sgd, Adam, AdamW>;

/// What to multiply the learning rate by, given how many updates have been made.
using Schedule = std::function<double(std::int64_t step)>;

/// Falls by `factor` after each `period` steps.
Schedule step_decay(std::int64_t period, double factor = 0.1);
/// Falls from 1 to `last` along half a cosine wave, and stays there.
Schedule cosine_decay(std::int64_t steps, double last = 0);
/// Rises evenly to 1, and from there follows `then`, whose steps count from that point.
Schedule warm_up(std::int64_t steps, Schedule then = {});

}  // namespace tarn::nn
