#pragma once

// How threads share a product.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/arithmetic.h"
#include "core/parallel.h"

namespace tarn::cpu {

/// `threads` if this many multiplications outweigh waking them, and otherwise 1.
inline int threads_for_multiplications(double count, int threads) {
  // Two take about as long as moving a byte.
  return threads_for(static_cast<std::int64_t>(std::min(count / 2, 1e18)), threads);
}

/// The rows or the columns of a result, in groups that stay together.
struct Units {
  std::int64_t count = 1;
  std::int64_t size = 1;

  double largest_of(std::int64_t parts) const {
    return static_cast<double>(ceil_div(count, parts) * size);
  }
};

struct Grid {
  std::int64_t down = 1;
  std::int64_t across = 1;
};

/// The division of a result into `parts` whose largest is done soonest.
inline Grid choose_grid(std::int64_t parts, Units rows, Units columns) {
  Grid best;
  double least = std::numeric_limits<double>::max();
  for (std::int64_t across = 1; across <= parts; ++across) {
    if (parts % across != 0) continue;
    const double height = rows.largest_of(parts / across), width = columns.largest_of(across);
    // In multiplications. With few rows, they wait for the weights. With more, only the first pass
    // over each operand costs extra.
    const double cost = std::max(height, 12.0) * width + 12 * height + 3 * width;
    if (cost >= least) continue;
    least = cost;
    best = {parts / across, across};
  }
  return best;
}

}  // namespace tarn::cpu
