#pragma once

#include <cstdint>
#include <vector>

namespace tarn::test {

/// The environment variable TARN_TEST_SCALE, or 1. Slow targets set it below 1, and soak tests
/// above.
double test_scale();

/// The seeds for a test of `count` random problems, scaled by `test_scale()`. If the environment
/// variable TARN_TEST_SEED is set, that seed alone, to replay a failure.
std::vector<std::uint64_t> seeds(int count);

}  // namespace tarn::test
