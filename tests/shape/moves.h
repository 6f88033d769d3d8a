#pragma once

// Random calls of the operators that move elements, each with a naive account of what it does.

#include <cstdint>
#include <functional>
#include <span>

#include "tarn/graph/symbol.h"
#include "tests/support/tensors.h"

namespace tarn::test {

struct Move {
  /// In `source`, for an element that is `fill_value`.
  static constexpr std::int64_t filled = -1;
  static constexpr int fill_value = 1;

  Dims from;
  Dims to;
  std::function<Symbol(const Symbol&)> apply;
  /// Which element of the input, in row-major order, goes to this place of the result.
  std::function<std::int64_t(Dims place)> source;

  /// `source` of every place.
  std::vector<std::int64_t> sources() const;
};

/// Mostly small, with a long axis or an empty one now and then.
Dims random_shape(Random& random);

struct MoveKind {
  const char* name;
  Move (*draw)(Random& random, const Dims& from);
};
std::span<const MoveKind> move_kinds();

}  // namespace tarn::test
