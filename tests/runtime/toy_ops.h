#pragma once

// Float32 operators defined through the public headers alone, as a user's own would be.

#include <atomic>
#include <string_view>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::test {

struct ScaleOptions {
  double factor = 1;

  bool operator==(const ScaleOptions&) const = default;
};

/// Holds: Scale (in place), Plus (in place), Reverse (never in place), Zeros, Ones, Split (x and
/// -x), Rows (a view, whose shape is its second input), Positive (fails on a negative element)
/// and Accumulate (adds its second input to a Variable).
Registry& toy_registry();

/// How many toy kernels have run in this process.
extern std::atomic<int> toy_kernel_runs;

Symbol toy(std::string_view op, std::vector<Symbol> inputs);
Symbol scale(const Symbol& x, double factor);

}  // namespace tarn::test
