#pragma once

// A naive normalisation in doubles, with its gradients by the chain rule.

#include <cstdint>
#include <functional>
#include <vector>

namespace tarn::test {

struct NormProblem {
  std::vector<double> x, scale, bias, dy;
  /// Which statistics, and which scale and bias, the element at an index has.
  std::function<std::int64_t(std::int64_t)> group_of, parameter_of;
  std::int64_t groups = 0;
  double epsilon = 0;
};

struct NormAnswer {
  std::vector<double> y, mean, variance, dx, dscale, dbias;
};

NormAnswer normalise_naively(const NormProblem& problem);

/// The largest difference, over the largest expected magnitude or `least`. NaN counts as infinite.
double relative_error(const std::vector<double>& got, const std::vector<double>& expected,
                      double least = 1);

}  // namespace tarn::test
