#pragma once

#include <any>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tarn/core/dims.h"
#include "tarn/core/layout.h"

namespace tarn {

/// An operator's options: its own plain struct, behind one type. Empty if it has none.
using Attributes = std::any;

/// Options as a front end gives them, such as {{"kernel", "(3, 3)"}}.
using TextAttributes = std::map<std::string, std::string>;

/// Reads and writes one kind of attribute value as text. Specialise it to add a kind.
template <class T>
struct TextCodec;

namespace detail {

template <class T>
struct BuiltInCodec {
  static std::string kind();
  static T parse(std::string_view text);
  static std::string print(const T& value);
};

std::string join_choices(std::span<const std::string_view> names);
std::size_t parse_choice(std::span<const std::string_view> names, std::string_view text);

}  // namespace detail

template <class T>
  requires std::same_as<T, bool> || std::same_as<T, std::int64_t> || std::same_as<T, double> ||
           std::same_as<T, Dims> || std::same_as<T, Layout> || std::same_as<T, std::string>
struct TextCodec<T> : detail::BuiltInCodec<T> {};

/// An enumeration takes part by declaring `enum_names(Enum)`, in its enumerators' order.
template <class Enum>
  requires std::is_enum_v<Enum>
struct TextCodec<Enum> {
  static std::string kind() { return detail::join_choices(enum_names(Enum{})); }
  static Enum parse(std::string_view text) {
    return static_cast<Enum>(detail::parse_choice(enum_names(Enum{}), text));
  }
  static std::string print(Enum value) {
    return std::string(enum_names(value)[static_cast<std::size_t>(value)]);
  }
};

template <class T>
struct TextCodec<std::optional<T>> {
  static std::string kind() { return TextCodec<T>::kind() + " or None"; }
  static std::optional<T> parse(std::string_view text) {
    if (text == "None") return std::nullopt;
    return TextCodec<T>::parse(text);
  }
  static std::string print(const std::optional<T>& value) {
    return value ? TextCodec<T>::print(*value) : "None";
  }
};

/// Ties an attribute's name to a member of the operator's options.
struct AttributeField {
  template <class Options, class T>
  AttributeField(std::string field_name, T Options::* member)
      : name(std::move(field_name)),
        kind(TextCodec<T>::kind()),
        parse([member](Attributes& attributes, std::string_view text) {
          std::any_cast<Options&>(attributes).*member = TextCodec<T>::parse(text);
        }),
        print([member](const Attributes& attributes) {
          return TextCodec<T>::print(std::any_cast<const Options&>(attributes).*member);
        }) {}

  std::string name;
  std::string kind;
  std::function<void(Attributes&, std::string_view)> parse;
  std::function<std::string(const Attributes&)> print;
};

}  // namespace tarn
