#pragma once

#include <cstdint>
#include <vector>

#include "ops/resize/scaling.h"

namespace tarn::resizing {

/// One axis of a resize, as a sparse matrix. Output cell `i` is the sum over the taps from
/// `starts[i]` up to `starts[i + 1]` of the input cell `sources[tap]` times `weights[tap]`.
/// A cell's sources rise, and no weight is 0. A cell outside the input has no taps.
struct Taps {
  std::int64_t inputs = 0;
  std::vector<std::int32_t> starts{0};
  std::vector<std::int32_t> sources{};
  std::vector<double> weights{};

  std::int64_t outputs() const { return std::ssize(starts) - 1; }
  std::size_t begin(std::int64_t cell) const {
    return static_cast<std::size_t>(starts.data()[cell]);
  }
  std::size_t end(std::int64_t cell) const { return begin(cell + 1); }

  /// Adds a tap to the cell that is being built.
  void add(std::int64_t source, double weight);
  void end_cell() { starts.push_back(static_cast<std::int32_t>(sources.size())); }

  bool operator==(const Taps&) const = default;
};

Taps taps_for(const ResizeOptions& options, const Scaling& scaling);

/// For an axis that stays as it is.
Taps identity_taps(std::int64_t size);

/// The taps of the gradient, which so gathers too.
Taps transposed(const Taps& taps);

/// The taps of two neighbouring axes, taken as one.
Taps joined(const Taps& outer, const Taps& inner);

}  // namespace tarn::resizing
