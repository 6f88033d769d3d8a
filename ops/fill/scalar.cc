#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "core/fail.h"
#include "ops/fill/scalar_bits.h"
#include "tarn/ops/fill.h"

namespace tarn {
namespace {

template <class Value>
[[noreturn]] void fail_to_hold(DType dtype, Value value) {
  fail("{} cannot hold the number {}; convert the tensor with cast", dtype, value);
}

template <class T, class Value>
T checked_cast(Value value) {
  if constexpr (!std::is_integral_v<T>) {
    using Via = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    const auto element = static_cast<T>(static_cast<Via>(value));
    if (std::isinf(static_cast<Via>(element)) && std::isfinite(value))
      fail_to_hold(dtype_of<T>, value);
    return element;
  } else if constexpr (std::is_floating_point_v<Value>) {
    fail("the floating-point number {} does not mix with {}; convert the tensor with cast", value,
         dtype_of<T>);
  } else {
    using Limits = std::numeric_limits<T>;
    if (std::cmp_less(+value, +Limits::min()) || std::cmp_greater(+value, +Limits::max())) {
      fail_to_hold(dtype_of<T>, value);
    }
    return static_cast<T>(value);
  }
}

template <class Integer>
bool parse_integer(std::string_view text, Scalar& scalar) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  scalar = value;
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::uint64_t bits_of(const Scalar& scalar, DType dtype) {
  std::uint64_t bits = 0;
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const T element = std::visit([](auto value) { return checked_cast<T>(value); }, scalar.value);
    std::memcpy(&bits, &element, sizeof element);
  });
  return bits;
}

Tensor Scalar::as(DType dtype, Device device) const {
  const std::uint64_t bits = bits_of(*this, dtype);
  Tensor tensor = Tensor::empty({}, dtype, device);
  if (device.is_cpu()) {
    std::memcpy(tensor.raw_data(), &bits, tensor.bytes());
  } else {
    // A kernel takes the value as a parameter. A copy from the host would wait for the device.
    run_op_into(default_registry().at("FullLike"), FullOptions{*this}, std::array{tensor},
                std::array{tensor}, std::array{Request::write});
  }
  return tensor;
}

Scalar TextCodec<Scalar>::parse(std::string_view text) {
  Scalar scalar;
  if (parse_integer<std::int64_t>(text, scalar) || parse_integer<std::uint64_t>(text, scalar)) {
    return scalar;
  }
  return TextCodec<double>::parse(text);
}

std::string TextCodec<Scalar>::print(const Scalar& scalar) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, scalar.value);
}

}  // namespace tarn
