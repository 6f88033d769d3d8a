#pragma once

// From sums over elements to the terms that kernels apply to each element, for every device.
//
//   forward    y = (x - centre) * factor + offset
//   backward  dx = dy * factor + (x - centre) * slope + shift
//
// A layer norm applies its scale and bias apart, because they vary within its statistics.

#include <cmath>
#include <cstdint>

#include "ops/norm/plan.h"

namespace tarn::norms {

/// With d = x - centre: forward, the sums of d and d * d, and backward, those of dy and dy * d.
/// The centre of a forward step is one of the elements, so a large mean costs no accuracy.
struct Sums {
  double first = 0;
  double second = 0;

  TARN_HOST_DEVICE void add(const Sums& other, double times = 1) {
    first += other.first * times;
    second += other.second * times;
  }
};

struct Statistics {
  double mean;
  double variance;
};

TARN_HOST_DEVICE inline Statistics statistics_of(const Problem& problem, const Sums& sums,
                                                 double centre) {
  const double distance = sums.first * problem.weight;
  const double variance = sums.second * problem.weight - distance * distance;
  return {centre + distance, variance < 0 ? 0 : variance};
}

TARN_HOST_DEVICE inline double inverse_deviation(double variance, double epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}

/// What dx gains because the statistics depend on x.
struct Correction {
  double slope;
  double shift;
};

/// `scaled` are the backward sums, with each dy times its scale.
TARN_HOST_DEVICE inline Correction correction_of(const Problem& problem, const Sums& scaled,
                                                 double inverse) {
  const double share = -inverse * problem.weight;
  return {scaled.second * inverse * inverse * share, scaled.first * share};
}

enum Term : std::uint8_t { centre, factor, offset, slope, shift, term_count };

/// An array of the statistics' type for each Term, one after the other.
struct TermTable {
  Numbers numbers;
  std::int64_t length = 0;

  TARN_HOST_DEVICE double get(Term term, std::int64_t index) const {
    return numbers[term * length + index];
  }
  TARN_HOST_DEVICE void set(Term term, std::int64_t index, double value) const {
    numbers.store(term * length + index, value);
  }
  TARN_HOST_DEVICE void set(std::int64_t index, const Correction& correction) const {
    set(slope, index, correction.slope);
    set(shift, index, correction.shift);
  }
  /// Sets the forward terms of a channel.
  TARN_HOST_DEVICE void set(std::int64_t index, const Operands& operands, std::int64_t channel,
                            double mean, double inverse) const {
    set(centre, index, mean);
    set(factor, index, operands.scale[channel] * inverse);
    set(offset, index, operands.bias[channel]);
  }
};

/// The element around which a group's forward sums are taken.
TARN_HOST_DEVICE inline double first_element(const Problem& problem, const Operands& operands,
                                             std::int64_t sample, std::int64_t first_channel) {
  return problem.weight == 0 ? 0 : operands.x[problem.start_of(sample, first_channel)];
}

}  // namespace tarn::norms
