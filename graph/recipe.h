#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "tarn/graph/symbol.h"

namespace tarn {

/// A digest of how a value is computed. Each bind builds nodes of its own, and this is how it finds
/// the values that another has folded already.
class Recipe {
 public:
  /// Of a node's operator, options and output types, or of a constant. Add its inputs to it.
  static Recipe of(const Node& node);

  Recipe& add(std::string_view text);
  template <class T>
    requires std::has_unique_object_representations_v<T> && (!std::is_same_v<T, std::string_view>)
  Recipe& add(const T& value) {
    return add_bytes({reinterpret_cast<const char*>(&value), sizeof value});
  }

  auto operator<=>(const Recipe&) const = default;

 private:
  Recipe& add_bytes(std::string_view bytes);

  // The offset basis of 128-bit FNV-1a.
  std::uint64_t high_ = 0x6c62272e07bb0142;
  std::uint64_t low_ = 0x62b821756295c58d;
};

}  // namespace tarn
