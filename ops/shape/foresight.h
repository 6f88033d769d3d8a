#pragma once

// Shape arithmetic before bind. It follows single entries through lists, so that `(batch, -1, 64)`
// still tells what it can while the batch size is open.

#include <cstdint>
#include <optional>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::shapes {

/// In ReshapeOptions::outline.
inline constexpr std::int64_t open_size = -2;

/// One element of a list of integers.
struct Entry {
  std::optional<std::int64_t> number{};
  /// If it has no number but is the size of an axis: of which value, and which axis.
  Symbol measured{};
  int axis = 0;
};

/// A constant if `value` is small and follows from constants and known sizes, and otherwise itself.
Symbol foreseen(const Symbol& value);

/// What is known of each element of an int64 list. Empty if its length is not known.
std::vector<Entry> foreseen_entries(const Symbol& list);

}  // namespace tarn::shapes
