#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "tarn/ops/registry.h"

namespace tarn {

template <class T>
concept Number = std::is_arithmetic_v<T> || std::same_as<T, float16> || std::same_as<T, bfloat16>;

/// A number that takes the element type of the tensor beside it.
struct Scalar {
  Scalar() = default;
  template <Number T>
  Scalar(T number) {
    if constexpr (std::signed_integral<T>) {
      value = static_cast<std::int64_t>(number);
    } else if constexpr (std::unsigned_integral<T>) {
      value = static_cast<std::uint64_t>(number);
    } else {
      value = static_cast<double>(number);
    }
  }

  /// A tensor of rank 0. Throws if `dtype` is of another kind than the number, as int32 is for 0.5,
  /// or if the number is outside its range.
  Tensor as(DType dtype, Device device = {}) const;

  std::variant<std::int64_t, std::uint64_t, double> value;
};

template <>
struct TextCodec<Scalar> {
  static std::string kind() { return "number"; }
  static Scalar parse(std::string_view text);
  static std::string print(const Scalar& scalar);
};

struct FullOptions {
  Scalar value{};
};

/// The shape, type, layout and device of `like`, with every element set to `value`.
template <Operand V>
V full_like(const V& like, Scalar value) {
  return call_op("FullLike", FullOptions{value}, like);
}

template <Operand V>
V zeros_like(const V& like) {
  return call_op("ZerosLike", {}, like);
}

template <Operand V>
V ones_like(const V& like) {
  return call_op("OnesLike", {}, like);
}

}  // namespace tarn
