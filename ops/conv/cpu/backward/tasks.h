#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "core/parallel.h"
#include "ops/conv/plan.h"
#include "ops/matmul/cpu/sharing.h"
#include "ops/matmul/cpu/span.h"

namespace tarn::cpu {

/// `threads`, or 1 if a pass is too small to share.
inline int threads_for_pass(const conv_plan::Plan& plan, int threads) {
  const double products = static_cast<double>(plan.batch * plan.groups * plan.out_channels) *
                          static_cast<double>(plan.output_cells()) *
                          static_cast<double>(plan.patch_size());
  return threads_for_multiplications(products, threads);
}

/// Calls `body(task, worker)` for tasks of unequal cost. A thread starts on a range of its own,
/// whose data it is likely to have written itself, and then helps with what the others have left.
template <class Body>
void for_each_task(std::int64_t count, int threads, const Body& body) {
  constexpr std::int64_t most_ranges = 32;
  struct alignas(64) Range {
    std::atomic<std::int64_t> taken;
  };
  std::array<Range, most_ranges> ranges;
  const std::int64_t team = std::min<std::int64_t>(count, threads);
  const std::int64_t parts = std::min(team, most_ranges);
  parallel_for(team, threads, [&](std::int64_t own, std::int64_t, int worker) {
    for (std::int64_t part = own; part < own + parts; ++part) {
      const Span tasks = part_of(count, parts, part % parts);
      auto& taken = ranges[static_cast<std::size_t>(part % parts)].taken;
      for (std::int64_t i = taken++; i < tasks.size; i = taken++) body(tasks.begin + i, worker);
    }
  });
}

}  // namespace tarn::cpu
