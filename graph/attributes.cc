#include "tarn/graph/attributes.h"

#include <algorithm>
#include <charconv>

#include "core/fail.h"

namespace tarn::detail {
namespace {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

template <class Number>
Number parse_number(std::string_view text) {
  text = trimmed(text);
  const char* const end = text.data() + text.size();
  Number value{};
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) {
    fail("\"{}\" is not a valid {}", text, BuiltInCodec<Number>::kind());
  }
  return value;
}

bool parse_bool(std::string_view text) {
  if (text == "true" || text == "True" || text == "1") return true;
  if (text == "false" || text == "False" || text == "0") return false;
  fail("\"{}\" is neither true nor false", text);
}

/// Takes "(3, 3)", "[3, 3]", "(3,)", "3" and "()".
Dims parse_dims(std::string_view text) {
  if ((text.starts_with('(') && text.ends_with(')')) ||
      (text.starts_with('[') && text.ends_with(']'))) {
    text = text.substr(1, text.size() - 2);
  }
  Dims dims;
  while (!trimmed(text).empty()) {
    const std::size_t comma = std::min(text.find(','), text.size());
    dims.push_back(parse_number<std::int64_t>(text.substr(0, comma)));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return dims;
}

}  // namespace

template <class T>
std::string BuiltInCodec<T>::kind() {
  if (std::same_as<T, bool>) return "bool";
  if (std::same_as<T, std::int64_t>) return "integer";
  if (std::same_as<T, double>) return "number";
  if (std::same_as<T, Dims>) return "integers";
  return std::same_as<T, Layout> ? "layout" : "text";
}

template <class T>
T BuiltInCodec<T>::parse(std::string_view text) {
  if constexpr (std::same_as<T, bool>) {
    return parse_bool(trimmed(text));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return parse_number<T>(text);
  } else if constexpr (std::same_as<T, Dims>) {
    return parse_dims(trimmed(text));
  } else {
    return T(text);
  }
}

template <class T>
std::string BuiltInCodec<T>::print(const T& value) {
  return fmt::format("{}", value);
}

template struct BuiltInCodec<bool>;
template struct BuiltInCodec<std::int64_t>;
template struct BuiltInCodec<double>;
template struct BuiltInCodec<Dims>;
template struct BuiltInCodec<Layout>;
template struct BuiltInCodec<std::string>;

std::string join_choices(std::span<const std::string_view> names) {
  return fmt::format("{}", fmt::join(names, "|"));
}

std::size_t parse_choice(std::span<const std::string_view> names, std::string_view text) {
  const auto found = std::ranges::find(names, trimmed(text));
  if (found == names.end()) fail("\"{}\" is not one of {}", text, fmt::join(names, ", "));
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace tarn::detail
