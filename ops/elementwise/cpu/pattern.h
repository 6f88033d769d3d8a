#pragma once

#include <cstdint>
#include <vector>

#include "ops/elementwise/cpu/vector_rows.h"
#include "ops/elementwise/plan.h"

namespace tarn::elementwise::cpu {

/// How an operand's elements repeat within a tile. All tiles have the same pattern, or its start.
///
/// A plain kernel needs the elements spread out into a row. For an indexed one, each different
/// vector is written once, and a short axis that repeats has few. If there are many, and the
/// elements change from tile to tile, the kernel picks their lanes itself.
class Pattern {
 public:
  Pattern(const Plan& plan, const Tiling& tiling, int operand, bool indexed, bool changes);

  bool needs_spreading() const { return needs_spreading_; }
  /// Lays out the first `count` elements of a tile, in whole vectors.
  void spread(const void* from, void* to, std::int64_t count) const;
  /// The kernel's input, with `data` spread if it needs to be. Either that or the kernel may read
  /// `most_lanes` past the last element.
  RowInput row(const void* data) const {
    if (needs_spreading_) return {.data = data, .vectors = vectors_.data()};
    return {.data = data, .vectors = windows_.data(), .picks = offsets_.data()};
  }

 private:
  std::vector<std::int32_t> find_distinct_vectors();
  std::vector<std::int32_t> find_windows() const;

  /// Null unless the compute type is float32.
  Spread spread_;
  int lanes_;
  bool needs_spreading_ = true;
  /// Where each element comes from, counted from its vector's window if it has one.
  std::vector<std::int32_t> offsets_;
  std::vector<std::int32_t> windows_;
  std::vector<WindowPair> pairs_;
  /// For each vector of the tile: where it is written, and how much is written up to it.
  std::vector<std::int32_t> vectors_;
  std::vector<std::int32_t> written_;
};

}  // namespace tarn::elementwise::cpu
