#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/parallel.h"
#include "ops/conv/plan.h"
#include "ops/matmul/cpu/sharing.h"

namespace tarn::cpu {

/// `threads`, or 1 if a pass is too small to share.
inline int threads_for_pass(const conv_plan::Plan& plan, int threads) {
  const double products = static_cast<double>(plan.batch * plan.groups * plan.out_channels) *
                          static_cast<double>(plan.output_cells()) *
                          static_cast<double>(plan.patch_size());
  return threads_for_multiplications(products, threads);
}

/// Calls `body(task, worker)` for tasks of unequal cost, each on the next thread that is free.
template <class Body>
void for_each_task(std::int64_t count, int threads, const Body& body) {
  std::atomic<std::int64_t> next = 0;
  parallel_for(std::min<std::int64_t>(count, threads), threads,
               [&](std::int64_t, std::int64_t, int worker) {
                 for (std::int64_t task = next++; task < count; task = next++) body(task, worker);
               });
}

}  // namespace tarn::cpu
