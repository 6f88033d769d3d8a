#pragma once

// Reductions by their definitions, one element at a time, and random problems for them.

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "tarn/core/tensor.h"
#include "tarn/ops/reduce_options.h"
#include "tests/support/tensors.h"

namespace tarn::test {

struct Expected {
  std::vector<double> values;
  /// For each value, the size of what went into it, by which rounding errors are measured.
  std::vector<double> scales;
};

/// The elements of `x`, repeated to fill `shape`.
std::vector<double> broadcast_values(const Tensor& x, const Dims& shape);

/// `target` is `shape` with 1 for each reduced axis.
Expected expected_reduction(Reduction reduction, const std::vector<double>& values,
                            const Dims& shape, const Dims& target, bool last = false);

Expected expected_softmax(const Tensor& x, int axis, bool logarithm);

/// Adds what an output held before a kernel added to it.
void add_to(Expected& expected, const Tensor& before);

/// Whether each element is the expected one, after a few roundings in `computed_in` and one to its
/// own type. Integers must be exact, but wrap around.
testing::AssertionResult matches(const Tensor& actual, const Expected& expected, DType computed_in);

/// Up to six axes, mostly short, of at most `most` elements together.
Dims random_shape(Random& random, std::int64_t most);

/// `shape` with about half of its axes made 1.
Dims random_narrowing(Random& random, Dims shape);

/// Values whose product stays finite, with many ties, and sometimes a few NaN or infinities.
Tensor random_input(Random& random, const TensorType& type, Reduction reduction);

}  // namespace tarn::test
