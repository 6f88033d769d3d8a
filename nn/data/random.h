#pragma once

#include <cstdint>
#include <vector>

#include "tarn/nn/data.h"

namespace tarn::nn {

/// The numbers below `count`, in any order with equal chance.
std::vector<std::int64_t> permutation(std::int64_t count, SampleRandom random);

}  // namespace tarn::nn
