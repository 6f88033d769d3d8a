#include "tests/resize/resize_oracle.h"

#include <algorithm>
#include <cmath>

namespace tarn::test {
namespace {

using Row = std::vector<double>;

/// As the ONNX specification writes it.
template <class Real>
Real original(const ResizeProblem& problem, int k, Real i) {
  const ResizeOptions& options = problem.options;
  const Real n = problem.shape[options.axes[k]];
  const Real m = options.size[k];
  const Real scale = m / n;
  const Real half = 0.5;
  switch (options.coordinates) {
    case ResizeCoordinates::half_pixel_symmetric:
      return n / 2 * (1 - m / (scale * n)) + (i + 0.5) / scale - 0.5;
    case ResizeCoordinates::pytorch_half_pixel: return m > 1 ? (i + half) / scale - half : 0;
    case ResizeCoordinates::align_corners: return m > 1 ? i * (n - 1) / (m - 1) : 0;
    case ResizeCoordinates::asymmetric: return i / scale;
    case ResizeCoordinates::tf_half_pixel_for_nn: return m == n ? i : (i + half) / scale;
    case ResizeCoordinates::tf_crop_and_resize: {
      const Real start = problem.region[k];
      const Real end = problem.region[k + options.axes.size()];
      return m > 1 ? start * (n - 1) + i * (end - start) * (n - 1) / (m - 1)
                   : half * (start + end) * (n - 1);
    }
    default: return (i + half) / scale - half;
  }
}

double nearest(double x, ResizeRounding rounding, bool shrinks) {
  if (rounding == ResizeRounding::ceil_if_shrinking) return shrinks ? std::ceil(x) : std::floor(x);
  const bool is_tie = std::abs(x - std::floor(x) - 0.5) <= 1e-6;
  if (rounding == ResizeRounding::floor) return std::floor(x);
  if (rounding == ResizeRounding::ceil) return std::ceil(x);
  if (!is_tie) return std::round(x);
  return rounding == ResizeRounding::round_prefer_floor ? std::floor(x) : std::ceil(x);
}

double filter(const ResizeOptions& options, double x) {
  const double a = options.cubic_coefficient;
  if (options.mode == Interpolation::linear) return x < 1 ? 1 - x : 0;
  if (x <= 1) return (a + 2) * x * x * x - (a + 3) * x * x + 1;
  return x < 2 ? a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a : 0;
}

/// The weight of every input cell, or nothing for a cell outside.
Row weights_of(const ResizeProblem& problem, int k, int i) {
  const ResizeOptions& options = problem.options;
  const int n = problem.shape[options.axes[k]];
  const double scale = static_cast<double>(options.size[k]) / n;
  const double rough = original<float>(problem, k, i);
  if (!problem.region.empty() && (rough < 0 || rough > n - 1)) return {};
  Row row(n);
  if (options.mode == Interpolation::nearest) {
    row[std::clamp<int>(nearest(rough, options.rounding, scale < 1), 0, n - 1)] = 1;
    return row;
  }
  const double x = original<double>(problem, k, i);
  double total = 0;
  for (int j = -3 * n; j <= 4 * n; ++j) {
    if (options.exclude_outside && (j < 0 || j >= n)) continue;
    const double weight =
        filter(options, std::abs(j - x) * (options.antialias ? std::min(scale, 1.0) : 1));
    row[std::clamp(j, 0, n - 1)] += weight;
    total += weight;
  }
  for (double& weight : row) weight /= total;
  return row;
}

std::vector<double> apply(const ResizeProblem& problem, std::vector<double> values, bool backward) {
  const ResizeOptions& options = problem.options;
  Dims shape = backward ? problem.output_shape() : problem.shape;
  for (int k = 0; k < options.axes.size(); ++k) {
    const int axis = options.axes[k];
    const std::int64_t n = problem.shape[axis];
    const std::int64_t m = options.size[k];
    const std::int64_t outer = shape.slice(0, axis).product();
    const std::int64_t inner = shape.slice(axis + 1, shape.size()).product();
    shape[axis] = backward ? n : m;
    std::vector<double> next(shape.product());
    for (int i = 0; i < m; ++i) {
      const Row row = weights_of(problem, k, i);
      for (std::int64_t line = 0; line < outer * inner; ++line) {
        const std::int64_t x = line / inner * n * inner + line % inner;
        const std::int64_t y = (line / inner * m + i) * inner + line % inner;
        if (row.empty() && !backward) next[y] = options.extrapolation_value;
        for (std::int64_t j = 0; j < std::ssize(row); ++j) {
          if (row[j] == 0) continue;
          if (backward) next[x + j * inner] += row[j] * values[y];
          if (!backward) next[y] += row[j] * values[x + j * inner];
        }
      }
    }
    values = std::move(next);
  }
  return values;
}

}  // namespace

Dims ResizeProblem::output_shape() const {
  Dims result = shape;
  for (int k = 0; k < options.axes.size(); ++k) result[options.axes[k]] = options.size[k];
  return result;
}

std::vector<double> ResizeProblem::forward(std::vector<double> x) const {
  return apply(*this, std::move(x), false);
}

std::vector<double> ResizeProblem::backward(std::vector<double> dy) const {
  return apply(*this, std::move(dy), true);
}

}  // namespace tarn::test
