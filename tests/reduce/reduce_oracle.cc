#include "tests/reduce/reduce_oracle.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tarn::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Where element `index` of `shape` is in a tensor that broadcasts to it.
std::size_t narrowed_index(std::int64_t index, const Dims& shape, const Dims& narrow) {
  std::int64_t narrowed = 0;
  std::int64_t stride = 1;
  for (int back = 1; back <= narrow.size(); ++back) {
    const std::int64_t size = shape[shape.size() - back];
    if (narrow[narrow.size() - back] != 1) {
      narrowed += index % size * stride;
      stride *= size;
    }
    index /= size;
  }
  return static_cast<std::size_t>(narrowed);
}

std::vector<std::vector<double>> sets_of(const std::vector<double>& values, const Dims& shape,
                                         const Dims& target) {
  std::vector<std::vector<double>> sets(static_cast<std::size_t>(target.product()));
  std::int64_t index = 0;
  for (const double value : values) sets[narrowed_index(index++, shape, target)].push_back(value);
  return sets;
}

std::size_t position_of_most(const std::vector<double>& set, double sign, bool last) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < set.size(); ++i) {
    const bool ties = set[i] == set[best] || (std::isnan(set[i]) && std::isnan(set[best]));
    if (ties ? last : std::isnan(set[i]) || sign * set[i] > sign * set[best]) best = i;
  }
  return best;
}

double most_of(const std::vector<double>& set, double sign) {
  return set.empty() ? -sign * infinity : set[position_of_most(set, sign, false)];
}

struct Result {
  double value;
  double scale = 0;
};

template <class Term>
Result sum_of(const std::vector<double>& set, const Term& term) {
  long double total = 0;
  long double scale = 0;
  for (const double value : set) {
    total += term(value);
    scale += std::abs(term(value));
  }
  return {static_cast<double>(total), static_cast<double>(scale)};
}

Result product_of(const std::vector<double>& set, bool skips_nan) {
  long double product = 1;
  double roundings = 1;
  for (const double value : set) {
    if (skips_nan && std::isnan(value)) continue;
    product *= value;
    roundings += std::abs(value) == 1 ? 0 : 0.25;
  }
  return {static_cast<double>(product), static_cast<double>(std::abs(product)) * roundings};
}

Result logsumexp_of(const std::vector<double>& set) {
  const double most = most_of(set, 1);
  if (!std::isfinite(most)) return {most};
  const double rest = std::log(sum_of(set, [&](double x) { return std::exp(x - most); }).value);
  return {most + rest, 1 + std::abs(most) + rest};
}

Result reduce_set(Reduction reduction, const std::vector<double>& set, bool last) {
  const auto itself = [](double x) { return x; };
  const auto square = [](double x) { return x * x; };
  switch (reduction) {
    case Reduction::sum: return sum_of(set, itself);
    case Reduction::mean: {
      const auto [total, scale] = sum_of(set, itself);
      return {total / static_cast<double>(set.size()), scale / static_cast<double>(set.size())};
    }
    case Reduction::nansum: return sum_of(set, [](double x) { return std::isnan(x) ? 0 : x; });
    case Reduction::l1: return sum_of(set, [](double x) { return std::abs(x); });
    case Reduction::sum_square: return sum_of(set, square);
    case Reduction::l2: {
      const double norm = std::sqrt(sum_of(set, square).value);
      return {norm, norm};
    }
    case Reduction::prod: return product_of(set, false);
    case Reduction::nanprod: return product_of(set, true);
    case Reduction::max: return {most_of(set, 1)};
    case Reduction::min: return {most_of(set, -1)};
    case Reduction::logsumexp: return logsumexp_of(set);
    case Reduction::argmax: return {static_cast<double>(position_of_most(set, 1, last))};
    case Reduction::argmin: return {static_cast<double>(position_of_most(set, -1, last))};
  }
  return {not_a_number};
}

double epsilon_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return 0x1p-23;
    case DType::float64: return 0x1p-52;
    case DType::float16: return 0x1p-10;
    case DType::bfloat16: return 0x1p-7;
    default: return 0;
  }
}

double as_element(double value, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<double>(static_cast<T>(static_cast<std::int64_t>(value)));
    } else {
      return static_cast<double>(static_cast<T>(value));
    }
  });
}

}  // namespace

std::vector<double> broadcast_values(const Tensor& x, const Dims& shape) {
  const std::vector<double> own = x.to_doubles();
  std::vector<double> values(static_cast<std::size_t>(shape.product()));
  std::int64_t index = 0;
  for (double& value : values) value = own[narrowed_index(index++, shape, x.shape())];
  return values;
}

Expected expected_reduction(Reduction reduction, const std::vector<double>& values,
                            const Dims& shape, const Dims& target, bool last) {
  Expected expected;
  for (const std::vector<double>& set : sets_of(values, shape, target)) {
    const auto [value, scale] = reduce_set(reduction, set, last);
    expected.values.push_back(value);
    expected.scales.push_back(scale);
  }
  return expected;
}

Expected expected_softmax(const Tensor& x, int axis, bool logarithm) {
  Dims target = x.shape();
  target[axis] = 1;
  std::vector<double> values = x.to_doubles();
  const Expected totals = expected_reduction(Reduction::logsumexp, values, x.shape(), target);
  Expected expected;
  std::int64_t index = 0;
  for (const double value : values) {
    const double log = value - totals.values[narrowed_index(index++, x.shape(), target)];
    expected.values.push_back(logarithm ? log : std::exp(log));
    expected.scales.push_back((1 + std::abs(log)) * (logarithm ? 1 : std::exp(log)));
  }
  return expected;
}

void add_to(Expected& expected, const Tensor& before) {
  const std::vector<double> added = before.to_doubles();
  for (std::size_t i = 0; i < added.size(); ++i) {
    expected.scales[i] += std::abs(added[i]) + std::abs(expected.values[i]);
    expected.values[i] += added[i];
  }
}

testing::AssertionResult matches(const Tensor& actual, const Expected& expected,
                                 DType computed_in) {
  const std::vector<double> values = actual.to_doubles();
  if (values.size() != expected.values.size()) return testing::AssertionFailure() << "wrong size";
  const DType dtype = actual.dtype();
  const double step = epsilon_of(computed_in == DType::float64 ? computed_in : DType::float32);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double wanted = expected.values[i];
    if (values[i] == as_element(wanted, dtype)) continue;
    if (std::isnan(values[i]) && std::isnan(wanted)) continue;
    const double rounding =
        epsilon_of(dtype) / 2 * std::max(std::abs(wanted), 0x1p-14 * (dtype == DType::float16));
    const double tolerance = 8 * step * expected.scales[i] + rounding;
    if (is_floating(dtype) && std::isfinite(wanted) && std::abs(values[i] - wanted) <= tolerance) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << values[i] << ", but should be " << wanted;
  }
  return testing::AssertionSuccess();
}

Dims random_shape(Random& random, std::int64_t most) {
  Dims shape = Dims::filled(static_cast<int>(draw(random, 0, 6)), 1);
  for (std::int64_t& size : shape) {
    const std::int64_t room = most / shape.product();
    const std::int64_t choices[] = {draw(random, 1, 7), draw(random, 1, 7), draw(random, 8, 70),
                                    4 << draw(random, 0, 6), draw(random, 1, room)};
    size = std::min(pick(random, choices), room);
  }
  std::ranges::shuffle(shape, random);
  return shape;
}

Dims random_narrowing(Random& random, Dims shape) {
  for (std::int64_t& size : shape) size = draw(random, 0, 1) == 0 ? 1 : size;
  return shape;
}

Tensor random_input(Random& random, const TensorType& type, Reduction reduction) {
  const bool is_signed = type.dtype < DType::uint8;
  const bool multiplies = reduction == Reduction::prod || reduction == Reduction::nanprod;
  const bool has_ties = !is_floating(type.dtype) || draw(random, 0, 1) == 0;
  std::uniform_real_distribution<double> uniform(is_signed ? -4 : 0, 4);
  std::vector<double> values(static_cast<std::size_t>(type.size()));
  for (double& value : values) {
    value = has_ties ? std::trunc(uniform(random)) : uniform(random);
    if (multiplies) value = value < 0 ? -1 : 1;
  }
  const auto scatter = [&](std::int64_t count, const auto& make) {
    for (; count > 0 && !values.empty(); --count) {
      values[static_cast<std::size_t>(draw(random, 0, type.size() - 1))] = make();
    }
  };
  if (multiplies) scatter(12, [&] { return uniform(random); });
  if (is_floating(type.dtype) && draw(random, 0, 3) == 0) {
    scatter(3, [&] { return pick(random, std::array{not_a_number, infinity, -infinity}); });
  }
  return tensor_of(type, values);
}

}  // namespace tarn::test
