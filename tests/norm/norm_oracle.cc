#include "tests/norm/norm_oracle.h"

#include <algorithm>
#include <cmath>

namespace tarn::test {

NormAnswer normalise_naively(const NormProblem& problem) {
  const auto& [x, scale, bias, dy, group_of, parameter_of, groups, epsilon] = problem;
  std::vector<std::vector<std::size_t>> members(groups);
  for (std::size_t i = 0; i < x.size(); ++i) members[group_of(i)].push_back(i);

  const std::vector<double> zeros(scale.size());
  NormAnswer answer{x, {}, {}, x, zeros, zeros};
  for (const std::vector<std::size_t>& group : members) {
    const auto count = static_cast<double>(group.size());
    double mean = 0, variance = 0;
    for (const std::size_t i : group) mean += x[i];
    mean /= count;
    for (const std::size_t i : group) variance += (x[i] - mean) * (x[i] - mean) / count;
    answer.mean.push_back(mean);
    answer.variance.push_back(variance);

    const double deviation = std::sqrt(variance + epsilon);
    double dmean = 0, dvariance = 0;
    for (const std::size_t i : group) {
      const std::int64_t p = parameter_of(i);
      const double normal = (x[i] - mean) / deviation;
      answer.y[i] = normal * scale[p] + bias[p];
      answer.dscale[p] += dy[i] * normal;
      answer.dbias[p] += dy[i];
      answer.dx[i] = dy[i] * scale[p] / deviation;
      dmean -= answer.dx[i];
      dvariance -= answer.dx[i] * normal / (2 * deviation);
    }
    for (const std::size_t i : group)
      answer.dx[i] += (dmean + dvariance * 2 * (x[i] - mean)) / count;
  }
  return answer;
}

double relative_error(const std::vector<double>& got, const std::vector<double>& expected,
                      double least) {
  if (got.size() != expected.size()) return INFINITY;
  double error = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got[i] - expected[i])) return INFINITY;
    error = std::max(error, std::abs(got[i] - expected[i]));
    least = std::max(least, std::abs(expected[i]));
  }
  return error / least;
}

}  // namespace tarn::test
