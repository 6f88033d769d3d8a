#pragma once

// Cuts a plan into tiles that fit in fast memory: a core's first cache, or a block's registers.
//
// A tile is [rows, groups, inner...]. The inner axes are whole and the other two are cut to fit.
// All of one row is contiguous in every array. A device reduces the rows element by element, along
// with those of the other tiles of its task, and only then folds the reduced inner axes. So memory
// is always read in long runs, however short or interleaved the axes are.

#include <cstdint>
#include <vector>

#include "ops/reduce/plan.h"

namespace tarn::reduce {

/// What a device asks of its tiles.
struct TileLimits {
  /// The most elements in a row.
  std::int64_t widest = 0;
  /// The elements in a tile, unless `least_height` makes it more.
  std::int64_t capacity = 0;
  std::int64_t least_height = 1;
  /// Rows are made narrower to leave room for this many, where there are so many.
  std::int64_t preferred_height = 1;
  /// A cut axis is cut at multiples of this many elements, where it can be. A row that is not
  /// adjacent to the next takes up such a multiple of the capacity.
  std::int64_t alignment = 1;
};

/// One step of folding a row: [groups, count, width] becomes [groups, width].
struct FoldShape {
  std::int64_t groups = 1;
  std::int64_t count = 1;
  std::int64_t width = 1;
};

struct Tiling {
  Tiling(const Plan& plan, const TileLimits& limits);

  /// A task makes one run of results. Its index counts along these, of which the last is `groups`
  /// in steps of `breadth`.
  std::vector<Axis> task_axes;
  /// The tiles of one task. The last is `rows` in steps of `height`.
  std::vector<Axis> tile_axes;
  std::int64_t tasks = 1;
  std::int64_t tiles = 1;

  /// A reduced axis, and how much of it a tile has.
  Axis rows;
  std::int64_t height = 1;
  /// A kept axis, and how much of it a tile has.
  Axis groups;
  std::int64_t breadth = 1;
  std::vector<Axis> inner;
  /// The elements of one group.
  std::int64_t group_size = 1;

  std::int64_t width() const { return breadth * group_size; }
  /// Whether each row ends where the next starts, which makes all of a tile contiguous.
  bool rows_are_adjacent() const { return groups.size == 1; }
  /// The outermost axis of what is contiguous.
  const Axis& cut_axis() const { return rows_are_adjacent() ? rows : groups; }

  /// The steps that take one group down to the elements that `array` has for it. The outermost
  /// comes first, so that the narrow steps, which are the slowest, have the least to do.
  std::vector<FoldShape> folds_to(Array array) const;
  /// How many elements `array` has for one group.
  std::int64_t group_size_in(Array array) const;
};

}  // namespace tarn::reduce
