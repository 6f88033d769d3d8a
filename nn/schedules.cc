#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "tarn/nn/optimizers.h"

namespace tarn::nn {
namespace {

double fraction(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Schedule step_decay(std::int64_t period, double factor) {
  if (period <= 0) fail("step_decay needs a positive period, but got {}", period);
  return [=](std::int64_t step) { return std::pow(factor, step / period); };
}

Schedule cosine_decay(std::int64_t steps, double last) {
  if (steps <= 0) fail("cosine_decay needs a positive number of steps, but got {}", steps);
  return [=](std::int64_t step) {
    const double angle = std::numbers::pi * fraction(std::min(step, steps), steps);
    return last + (1 - last) * (1 + std::cos(angle)) / 2;
  };
}

Schedule warm_up(std::int64_t steps, Schedule then) {
  if (steps < 0) fail("warm_up cannot take {} steps", steps);
  return [steps, then = std::move(then)](std::int64_t step) {
    if (step < steps) return fraction(step + 1, steps);
    return then ? then(step - steps) : 1;
  };
}

}  // namespace tarn::nn
