#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "tarn/core/error.h"

namespace tarn {

class Dim;
class Dims;
class Layout;
class Shape;
struct Device;
struct TensorType;
struct ValueType;
enum class DType : std::uint8_t;

template <class T, class... Types>
concept OneOf = (std::same_as<T, Types> || ...);

/// The types that messages show through their `to_string`.
template <class T>
concept Printable = OneOf<T, Dim, Dims, Layout, Shape, Device, TensorType, ValueType, DType>;

[[noreturn]] void fail_formatted(fmt::string_view format, fmt::format_args arguments);

/// Throws an Error with a message in fmt's syntax.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  fail_formatted(format, fmt::make_format_args(arguments...));
}

/// Runs `work`, and puts what `describe` returns before the message of an Error that it throws.
template <class Describe, class Work>
decltype(auto) with_context(const Describe& describe, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail("{}: {}", describe(), error.what());
  }
}

}  // namespace tarn

/// Or fmt would also offer to print Dims as a list.
template <>
struct fmt::is_range<tarn::Dims, char> : std::false_type {};

template <tarn::Printable T>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(to_string(value), context);
  }
};
