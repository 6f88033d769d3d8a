#include "tests/pooling/pooling_oracle.h"

#include <cmath>
#include <limits>

namespace tarn::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A division may be done with a reciprocal and a product for each of three axes.
constexpr double division_roundings = 6;
/// A power or a root may be done as exp(p * log(x)), which multiplies the logarithm's few roundings
/// by its size. That stays below 12 on the tests' data.
constexpr double power_roundings = 48;

/// The relative error of one operation in the accumulator. In float64 the oracle errs as much
/// again.
double roundoff(DType dtype) { return dtype == DType::float64 ? 0x1p-52 : 0x1p-24; }

/// A sum in any order, with the classic bound on its error.
class Sum {
 public:
  void add(double term) {
    value_ += term;
    magnitude_ += std::abs(term);
    ++count_;
    // Cheaper than std::trunc, and the same below 2^51.
    all_whole_ &= term + 0x1.8p52 - 0x1.8p52 == term;
  }
  void leave_open() { is_open_ = true; }

  /// If each term comes with an error of this many roundings of its own.
  Estimate estimate(DType dtype, double term_roundings) const {
    if (is_open_) return {0, infinity};
    // Small whole numbers add up exactly, so they show a wrong divisor even in a huge window.
    const bool is_exact = term_roundings == 0 && all_whole_ && magnitude_ <= 0x1p24;
    if (is_exact || !is_floating(dtype) || !std::isfinite(value_)) return {value_};
    return {value_, (count_ - 1 + term_roundings) * roundoff(dtype) * magnitude_};
  }

 private:
  double value_ = 0;
  double magnitude_ = 0;
  double count_ = 0;
  bool all_whole_ = true;
  bool is_open_ = false;
};

Estimate quotient(const Estimate& sum, double divisor, DType dtype) {
  const double value = sum.value / divisor;
  if (!is_floating(dtype) || !std::isfinite(value)) return {value};
  return {value,
          sum.error / std::abs(divisor) + division_roundings * roundoff(dtype) * std::abs(value)};
}

/// The first NaN, or else the first maximum; -1 if there are no cells.
std::int64_t first_maximum(const Plane& x, const std::vector<std::int64_t>& cells) {
  std::int64_t best = -1;
  for (const std::int64_t cell : cells) {
    if (std::isnan(x[cell])) return cell;
    if (best < 0 || x[cell] > x[best]) best = cell;
  }
  return best;
}

/// The sliding windows of one axis, straight from the table of conventions.
struct Sliding {
  Sliding(const PoolOptions& options, int axis, std::int64_t in) {
    const auto given = [&](const Dims& list, std::int64_t fallback) {
      return list.empty() ? fallback : list[axis];
    };
    kernel = options.kernel[axis];
    stride = given(options.stride, 1);
    dilation = given(options.dilation, 1);
    before = given(options.pad_begin, given(options.pad, 0));
    after = given(options.pad_end, given(options.pad, 0));
    input_end = std::clamp<std::int64_t>(in + after, 0, in);

    const std::int64_t extent = dilation * (kernel - 1) + 1;
    const auto in_strides = [&](std::int64_t cells) { return double(cells) / double(stride); };
    const double steps = in_strides(in + before + after - extent);
    const PoolConvention convention = options.convention;
    if (convention == PoolConvention::valid) {
      out = std::llround(std::floor(steps)) + 1;
    } else if (convention == PoolConvention::full || convention == PoolConvention::ceil) {
      out = std::llround(std::ceil(steps)) + 1;
      if (convention == PoolConvention::ceil && (out - 1) * stride - before >= input_end) --out;
    } else if (convention == PoolConvention::same) {
      out = std::llround(std::ceil(in_strides(in + before + after)));
    } else {
      out = std::llround(std::ceil(in_strides(in)));
      const auto padding = std::max<std::int64_t>((out - 1) * stride + extent - in, 0);
      before = after = padding / 2;
      (convention == PoolConvention::same_upper ? after : before) += padding % 2;
    }
  }

  std::int64_t kernel, stride, dilation, before, after, input_end, out;
};

}  // namespace

double lowest_value(DType dtype) {
  if (dtype == DType::float16) return -65504;
  if (dtype == DType::bfloat16) return -0x1.FEp127;
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) -> double {
    return std::numeric_limits<T>::lowest();
  });
}

double rounded(double value, DType dtype) {
  switch (dtype) {
    case DType::float32: return static_cast<float>(value);
    case DType::float16: return float16(static_cast<float>(value));
    case DType::bfloat16: return bfloat16(static_cast<float>(value));
    case DType::int8: return std::clamp(std::nearbyint(value), -128.0, 127.0);
    case DType::uint8: return std::clamp(std::nearbyint(value), 0.0, 255.0);
    default: return value;
  }
}

Bounds stored(const Estimate& estimate, double before, Request request, DType dtype) {
  if (request == Request::null) return {before, before};
  auto [value, error] = estimate;
  if (std::isinf(error)) return {-infinity, infinity, true};
  if (!is_floating(dtype)) value = std::nearbyint(value);
  if (request == Request::add) {
    value += before;
    // The old value may be one more term of the sum, which at most doubles the error.
    if (error > 0) error = 2 * error + 8 * roundoff(dtype) * std::abs(before);
  }
  return {rounded(value - error, dtype), rounded(value + error, dtype), std::isnan(value)};
}

Dims expected_output_size(const PoolOptions& options, const Dims& input_size) {
  if (options.global) return Dims::filled(input_size.size(), 1);
  if (!options.output_size.empty()) return options.output_size;
  Dims size;
  for (int axis = 0; axis < input_size.size(); ++axis) {
    size.push_back(Sliding(options, axis, input_size[axis]).out);
  }
  return size;
}

PoolingOracle::PoolingOracle(const PoolOptions& options, const Dims& input_size, DType dtype)
    : options_(options),
      dtype_(dtype),
      sizes_(3 - input_size.size(), 1),
      spans_(sizes_.size(), {Span{.cells = {0}}}) {
  const Dims output_size = expected_output_size(options, input_size);
  for (int axis = 0; axis < input_size.size(); ++axis) {
    sizes_.push_back(input_size[axis]);
    spans_.push_back(spans_along(axis, input_size[axis], output_size[axis]));
  }
}

std::vector<PoolingOracle::Span> PoolingOracle::spans_along(int axis, std::int64_t in,
                                                            std::int64_t out) const {
  std::vector<Span> spans(out);
  if (options_.kernel.empty()) {
    for (std::int64_t i = 0; i < out; ++i) {
      for (std::int64_t cell = i * in / out; cell * out < (i + 1) * in; ++cell) {
        spans[i].cells.push_back(cell);
      }
    }
    return spans;
  }
  const Sliding sliding(options_, axis, in);
  for (std::int64_t i = 0; i < out; ++i) {
    for (std::int64_t tap = 0; tap < sliding.kernel; ++tap) {
      const std::int64_t cell = i * sliding.stride - sliding.before + tap * sliding.dilation;
      if (cell >= 0 && cell < sliding.input_end) {
        spans[i].cells.push_back(cell);
      } else if (cell < in + sliding.after) {
        ++spans[i].padding_taps;
      }
    }
  }
  return spans;
}

std::int64_t PoolingOracle::tap_count() const {
  std::int64_t count = 1;
  for (const std::vector<Span>& spans : spans_) {
    std::int64_t along = 0;
    for (const Span& span : spans) along += std::ssize(span.cells);
    count *= along;
  }
  return count;
}

template <class Visit>
void PoolingOracle::for_each_window(const Visit& visit) const {
  const auto counted = [&](const Span& span) {
    return std::ssize(span.cells) + (options_.count_include_pad ? span.padding_taps : 0);
  };
  Window window;
  const auto describe = [&](const Span& deep, const Span& high, const Span& wide) {
    window.cells.resize(deep.cells.size() * high.cells.size() * wide.cells.size());
    auto cell = window.cells.begin();
    for (const std::int64_t d : deep.cells) {
      for (const std::int64_t h : high.cells) {
        for (const std::int64_t w : wide.cells) *cell++ = (d * sizes_[1] + h) * sizes_[2] + w;
      }
    }
    window.divisor = static_cast<double>(
        options_.divisor_override.value_or(counted(deep) * counted(high) * counted(wide)));
  };
  for (const Span& deep : spans_[0]) {
    for (const Span& high : spans_[1]) {
      for (const Span& wide : spans_[2]) {
        describe(deep, high, wide);
        visit(window);
        ++window.output;
      }
    }
  }
}

Plane PoolingOracle::powers(const Plane& values, double exponent) const {
  Plane result;
  for (const double value : values) {
    result.push_back(std::pow(options_.lp_signed ? value : std::abs(value), exponent));
  }
  return result;
}

Estimate PoolingOracle::root_of(const Estimate& sum) const {
  const auto root = [&](double value) {
    return std::copysign(std::pow(std::abs(value), 1 / options_.p), value);
  };
  const double value = root(sum.value);
  if (!std::isfinite(value)) return {value};
  const double moved =
      std::max(root(sum.value + sum.error) - value, value - root(sum.value - sum.error));
  return {value, moved + power_roundings * roundoff(dtype_) * std::abs(value)};
}

std::vector<Estimate> PoolingOracle::forward(const Plane& x) const {
  const PoolType type = options_.type;
  const Plane terms = type == PoolType::lp ? powers(x, options_.p) : x;
  const auto pooled = [&](const Window& window) -> Estimate {
    if (window.cells.empty()) return {type == PoolType::max ? lowest_value(dtype_) : 0};
    if (type == PoolType::max) return {x[first_maximum(x, window.cells)]};
    Sum sum;
    for (const std::int64_t cell : window.cells) sum.add(terms[cell]);
    if (type == PoolType::lp) return root_of(sum.estimate(dtype_, power_roundings * options_.p));
    const Estimate total = sum.estimate(dtype_, 0);
    return type == PoolType::avg ? quotient(total, window.divisor, dtype_) : total;
  };
  std::vector<Estimate> y;
  for_each_window([&](const Window& window) { y.push_back(pooled(window)); });
  return y;
}

std::vector<Estimate> PoolingOracle::indices(const Plane& x) const {
  std::vector<Estimate> found;
  for_each_window([&](const Window& window) {
    std::int64_t cell = first_maximum(x, window.cells);
    if (cell >= 0 && options_.column_major_indices) {
      const std::int64_t w = cell % sizes_[2];
      const std::int64_t h = cell / sizes_[2] % sizes_[1];
      const std::int64_t d = cell / sizes_[2] / sizes_[1];
      cell = d + h * sizes_[0] + w * sizes_[0] * sizes_[1];
    }
    found.push_back({static_cast<double>(cell)});
  });
  return found;
}

std::vector<Estimate> PoolingOracle::backward(const Plane& dy, const Plane& x,
                                              const Plane& y) const {
  const PoolType type = options_.type;
  const bool is_norm = type == PoolType::lp && !(options_.lp_signed && options_.p == 1);
  const Plane x_powers = is_norm ? powers(x, options_.p - 1) : Plane();
  const Plane y_powers = is_norm ? powers(y, options_.p - 1) : Plane();
  std::vector<Sum> sums(x.size());

  const auto spread_norm = [&](const Window& window) {
    const std::size_t output = window.output;
    if (y[output] == 0) return;
    for (const std::int64_t cell : window.cells) {
      const double sign = options_.lp_signed ? 1 : (x[cell] > 0) - (x[cell] < 0);
      sums[cell].add(dy[output] * sign * x_powers[cell] / y_powers[output]);
      // The formula then meets 0 * inf or inf / inf, whose value depends on its arrangement.
      if (!std::isfinite(y[output] * dy[output])) sums[cell].leave_open();
    }
  };
  for_each_window([&](const Window& window) {
    if (window.cells.empty()) return;
    if (is_norm) return spread_norm(window);
    if (type == PoolType::max) return sums[first_maximum(x, window.cells)].add(dy[window.output]);
    const double share = dy[window.output] / (type == PoolType::avg ? window.divisor : 1);
    for (const std::int64_t cell : window.cells) sums[cell].add(share);
  });

  const double term_roundings = is_norm                 ? power_roundings * options_.p
                                : type == PoolType::avg ? division_roundings
                                                        : 0;
  std::vector<Estimate> dx;
  for (const Sum& sum : sums) dx.push_back(sum.estimate(dtype_, term_roundings));
  return dx;
}

}  // namespace tarn::test
