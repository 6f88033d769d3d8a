#pragma once

// Ranges of rows or columns, and even ways to divide them.

#include <algorithm>
#include <cstdint>

#include "core/arithmetic.h"

namespace tarn::cpu {

struct Span {
  std::int64_t begin = 0;
  std::int64_t size = 0;

  std::int64_t end() const { return begin + size; }
};

/// Calls `body` on consecutive parts of `whole`, of at most `size` each.
template <class Body>
void for_each_span(Span whole, std::int64_t size, const Body& body) {
  for (std::int64_t begin = whole.begin; begin < whole.end(); begin += size) {
    body(Span{begin, std::min(size, whole.end() - begin)});
  }
}

/// The size of the fewest equal parts that are at most `most`, as a multiple of `multiple`.
inline std::int64_t part_size(std::int64_t whole, std::int64_t most, std::int64_t multiple = 1) {
  if (whole <= most) return std::max<std::int64_t>(whole, 1);
  return round_up(ceil_div(whole, ceil_div(whole, most)), multiple);
}

/// One of `parts` nearly equal parts, each of which starts at a multiple of `unit`. It may be
/// empty.
inline Span part_of(std::int64_t whole, std::int64_t parts, std::int64_t index,
                    std::int64_t unit = 1) {
  const std::int64_t units = ceil_div(whole, unit);
  const auto start = [&](std::int64_t i) {
    return std::min(whole, (units / parts * i + units % parts * i / parts) * unit);
  };
  return {start(index), start(index + 1) - start(index)};
}

}  // namespace tarn::cpu
