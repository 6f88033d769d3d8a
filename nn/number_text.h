#pragma once

#include <charconv>
#include <string_view>

#include "core/fail.h"

namespace tarn::nn {

/// Reads back exactly the number that fmt wrote, in any locale.
template <class Number>
Number parse_number(std::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || rest != end) fail("\"{}\" is not a valid number", text);
  return number;
}

}  // namespace tarn::nn
