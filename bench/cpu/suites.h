#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/cpu/task.h"

namespace tarn::bench {

struct Suite {
  std::string name;
  std::vector<Problem> problems;
};

/// The suites whose names end in "-drawn" hold `count` problems that follow from `seed`.
std::vector<Suite> pooling_suites(std::uint64_t seed, int count);
std::vector<Suite> reduce_and_broadcast_suites(std::uint64_t seed, int count);

}  // namespace tarn::bench
