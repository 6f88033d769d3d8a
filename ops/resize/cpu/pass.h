#pragma once

// Resampling of one axis, the middle one of [slices, cells, inner], in float or double lanes.

#include <cstdint>
#include <string>
#include <vector>

#include "ops/resize/plan.h"

namespace tarn::resizing::cpu {

struct Pass;

/// The output cells from `begin` up to `end` of some slices. With several slices, it is all cells.
struct Work {
  /// Points at the input cell `first_source`.
  const void* from = nullptr;
  std::int64_t first_source = 0;
  /// Points at the output cell `begin`.
  void* to = nullptr;
  std::int64_t slices = 1;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// For the active instruction set.
struct Microkernels {
  using Function = void (*)(const Pass&, const Work&);

  std::string name;
  std::int64_t lanes;
  /// Its vectors lie along `inner`.
  Function blend_rows;
  /// Its vectors lie along the cells. `begin` is a multiple of `lanes`, and it may load one vector
  /// beyond the last source.
  Function blend_lanes;
};

Microkernels microkernels_for(const Plan& plan);

struct Pass {
  /// `may_shuffle` lets it use `blend_lanes` where rows are shorter than a vector. It then counts
  /// every element of a slice as a cell.
  Pass(const Plan& plan, const Taps& axis, std::int64_t row, const Microkernels& kernels,
       bool may_shuffle);

  bool shuffles;
  Taps taps;
  std::int64_t inner;
  Microkernels::Function run;
  /// One for each tap, or one vector for each term.
  Tensor weights;

  /// For `blend_lanes`, which builds each vector of results from terms, without gathers. A term
  /// loads a vector at its window, permutes it by its picks and applies its weights, which are 0 in
  /// the lanes that take no part.
  std::vector<std::int32_t> first_terms{0};
  std::vector<std::int32_t> windows;
  Tensor picks;

  std::size_t held_bytes() const;
};

}  // namespace tarn::resizing::cpu
