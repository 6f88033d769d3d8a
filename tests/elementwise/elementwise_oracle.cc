#include "tests/elementwise/elementwise_oracle.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/fail.h"

namespace tarn::test {
namespace {

constexpr Wide inf = std::numeric_limits<Wide>::infinity();

struct Precision {
  int digits;
  int least_exponent;
  int overflow_exponent;
};

Precision precision_of(DType dtype) {
  if (dtype == DType::float64) return {53, -1022, 1024};
  if (dtype == DType::float32) return {24, -126, 128};
  return dtype == DType::float16 ? Precision{11, -14, 16} : Precision{8, -126, 128};
}

Wide spacing_at(Wide value, Precision precision) {
  const int exponent =
      std::clamp(std::ilogb(value), precision.least_exponent, precision.overflow_exponent - 1);
  return std::ldexp(Wide{1}, exponent - precision.digits + 1);
}

Wide error_in_ulps(Wide got, Wide wanted, DType dtype) {
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) == std::isnan(wanted) ? 0 : inf;
  if (!is_floating(dtype)) return got == wanted ? 0 : inf;
  if (std::isinf(wanted)) return got == wanted ? 0 : inf;
  // Infinity counts as the number after the largest.
  const Precision precision = precision_of(dtype);
  const Wide limit = std::ldexp(Wide{1}, precision.overflow_exponent);
  return std::abs(std::clamp(got, -limit, limit) - std::clamp(wanted, -limit, limit)) /
         spacing_at(wanted, precision);
}

Wide integer_reference(const std::string& op, __int128 a, __int128 b) {
  const auto wrapped = [](unsigned __int128 value) {
    return Wide(static_cast<std::uint64_t>(value));
  };
  if (op == "Add") return wrapped(a + b);
  if (op == "Sub") return wrapped(a - b);
  if (op == "Mul" || (op == "PRelu" && a < 0))
    return wrapped(static_cast<unsigned __int128>(a) * b);
  if (op == "PRelu") return wrapped(a);
  if (op == "Pow") {
    if (b < 0) return a == 1 || a == -1 ? (b % 2 == 0 ? 1 : a) : 0;
    unsigned __int128 result = 1;
    for (int bit = 63; bit >= 0; --bit) result *= result * ((b >> bit) % 2 == 1 ? a : 1);
    return wrapped(result);
  }
  if (b == 0) return 0;
  if (op == "Div") return wrapped(a / b);
  return wrapped(op == "FMod" ? a % b : (a % b + b) % b);
}

Wide floor_mod(Wide a, Wide b) {
  const Wide rest = std::fmod(a, b);
  return rest != 0 && std::signbit(rest) != std::signbit(b) ? rest + b : rest;
}

Wide logistic(Wide x) { return 1 / (1 + std::exp(-x)); }
Wide softplus(Wide x) { return x > 1000 ? x : std::log1p(std::exp(x)); }
/// x times a gate that vanishes at minus infinity.
Wide gated(Wide x, Wide gate) { return x == -inf ? 0 : x * gate; }

Wide gelu_tanh(Wide x) {
  return gated(x, logistic(std::sqrt(8 / std::numbers::pi_v<Wide>) * (x + 0.044715L * x * x * x)));
}

}  // namespace

std::vector<Wide> wide_values(const Tensor& tensor) {
  const Tensor host = tensor.to(Device::cpu());
  return visit_dtype(host.dtype(), [&]<class T>(std::type_identity<T>) {
    return std::vector<Wide>(host.data<T>(), host.data<T>() + host.size());
  });
}

Tensor tensor_from(const TensorType& type, const std::vector<Wide>& values) {
  const Tensor tensor = Tensor::empty(type);
  visit_dtype(type.dtype, [&]<class T>(std::type_identity<T>) {
    T* next = tensor.data<T>();
    for (const Wide value : values) {
      if constexpr (std::is_integral_v<T>) {
        *next++ = static_cast<T>(static_cast<__int128>(value));
      } else {
        *next++ = T(value);
      }
    }
  });
  return tensor;
}

std::vector<Wide> repeated(const Tensor& tensor, const Dims& shape) {
  const std::vector<Wide> values = wide_values(tensor);
  const Dims own = tensor.shape();
  std::vector<Wide> result;
  for (std::int64_t i = 0, count = shape.product(); i < count; ++i) {
    std::int64_t rest = i;
    std::int64_t offset = 0;
    std::int64_t stride = 1;
    for (int back = 1; back <= own.size(); ++back) {
      const std::int64_t size = shape[shape.size() - back];
      if (own[own.size() - back] != 1) offset += rest % size * stride;
      stride *= own[own.size() - back];
      rest /= size;
    }
    result.push_back(values[static_cast<std::size_t>(offset)]);
  }
  return result;
}

Wide binary_reference(const std::string& op, DType dtype, Wide a, Wide b) {
  if (op == "Maximum") return std::isunordered(a, b) ? a + b : std::max(a, b);
  if (op == "Minimum") return std::isunordered(a, b) ? a + b : std::min(a, b);
  if (op == "Equal") return a == b;
  if (op == "NotEqual") return a != b;
  if (op == "Greater") return a > b;
  if (op == "GreaterOrEqual") return a >= b;
  if (op == "Less") return a < b;
  if (op == "LessOrEqual") return a <= b;
  if (op == "And") return a != 0 && b != 0;
  if (op == "Or") return a != 0 || b != 0;
  if (op == "Xor") return (a != 0) != (b != 0);
  if (op == "Hypot") return std::hypot(a, b);
  if (!is_floating(dtype)) {
    return integer_reference(op, static_cast<__int128>(a), static_cast<__int128>(b));
  }
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  if (op == "Mod") return floor_mod(a, b);
  if (op == "FMod") return std::fmod(a, b);
  if (op == "Pow") return std::pow(a, b);
  if (op == "PRelu") return a < 0 ? a * b : a;
  fail("there is no reference for {}", op);
}

const std::vector<UnaryCase>& unary_cases() {
  static const std::vector<UnaryCase> cases{
      {"Neg", [](Wide x) { return -x; }, 0},
      {"Abs", [](Wide x) { return std::abs(x); }, 0},
      {"Sign", [](Wide x) { return x == 0 || std::isnan(x) ? x : std::copysign(Wide{1}, x); }, 0},
      {"Floor", [](Wide x) { return std::floor(x); }, 0},
      {"Ceil", [](Wide x) { return std::ceil(x); }, 0},
      {"Round", [](Wide x) { return std::nearbyint(x); }, 0},
      {"IsNaN", [](Wide x) { return Wide(std::isnan(x)); }, 0},
      {"Not", [](Wide x) { return Wide(x == 0); }, 0},
      {"Relu", [](Wide x) { return x < 0 ? 0 : x; }, 0},
      {"Reciprocal", [](Wide x) { return 1 / x; }, 0.501},
      {"Sqrt", [](Wide x) { return std::sqrt(x); }, 0.501},
      {"Exp", [](Wide x) { return std::exp(x); }, 2},
      {"Log", [](Wide x) { return std::log(x); }, 2},
      {"Sin", [](Wide x) { return std::sin(x); }, 2},
      {"Cos", [](Wide x) { return std::cos(x); }, 2},
      {"Erf", [](Wide x) { return std::erf(x); }, 3},
      {"Tanh", [](Wide x) { return std::tanh(x); }, 3},
      {"Sigmoid", logistic, 4},
      {"Softplus", softplus, 4},
      {"Silu", [](Wide x) { return gated(x, 1 / (1 + std::exp(-x))); }, 5},
      {"Mish", [](Wide x) { return gated(x, std::tanh(softplus(x))); }, 7},
      {"HardSwish", [](Wide x) { return gated(x, std::clamp<Wide>((x + 3) / 6, 0, 1)); }, 3},
      {"HardSigmoid",
       [](Wide x) { return std::clamp<Wide>(x * 0.375L + 0.75L, 0, 1); },
       0.501,
       {{"alpha", "0.375"}, {"beta", "0.75"}}},
      {"LeakyRelu", [](Wide x) { return x < 0 ? x / 100 : x; }, 1.5},
      {"Elu", [](Wide x) { return x < 0 ? 1.5L * std::expm1(x) : x; }, 3, {{"alpha", "1.5"}}},
      {"Selu",
       [](Wide x) {
         return 1.0507009873554804934L * (x < 0 ? 1.6732632423543772848L * std::expm1(x) : x);
       },
       5},
      {"Gelu", [](Wide x) { return gated(x, std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2); }, 8},
      {"Gelu", gelu_tanh, 8, {{"approximate", "tanh"}}},
  };
  return cases;
}

Tensor sweep(DType dtype, int count, Random& random) {
  const Precision precision = precision_of(dtype);
  const Wide tiny = spacing_at(0, precision);
  const Wide huge = std::ldexp(Wide{1}, precision.overflow_exponent) - spacing_at(inf, precision);
  std::vector<Wide> values{0, 0.5, 1, 1.5, 2, 2.5, 3, tiny, huge * 0.75, huge, inf, std::nanl("")};
  for (std::size_t i = 0, size = values.size(); i < size; ++i) values.push_back(-values[i]);
  // Where exp leaves the type's range.
  const Wide underflow = 1 - std::log(tiny);
  std::uniform_real_distribution<double> unit(-1, 1);
  while (std::ssize(values) < count) {
    const auto exponent = draw(random, std::ilogb(tiny), precision.overflow_exponent);
    const Wide scales[] = {std::ldexp(Wide{1}, static_cast<int>(exponent)), 2, 8, 40, underflow};
    values.push_back(unit(random) * pick(random, scales));
  }
  return tensor_from({{std::ssize(values)}, dtype}, values);
}

std::string mismatch(const Tensor& got, const std::vector<Wide>& wanted, double ulps,
                     const std::vector<Wide>& arguments) {
  if (got.size() != std::ssize(wanted)) return fmt::format("{} has the wrong size", got.type());
  const std::vector<Wide> values = wide_values(got);
  const DType dtype = got.dtype();
  const std::vector<Wide> expected =
      is_floating(dtype) ? wanted : wide_values(tensor_from(got.type(), wanted));
  Wide worst = ulps;
  std::string message;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i]) continue;
    const Wide error = error_in_ulps(values[i], expected[i], dtype);
    if (error <= worst) continue;
    worst = error;
    message = fmt::format("{} element {} is {}, not {}: {:.2f} ulp", got.type(), i, values[i],
                          expected[i], error);
    if (!arguments.empty()) message += fmt::format(", at {}", arguments[i]);
  }
  return message;
}

}  // namespace tarn::test
