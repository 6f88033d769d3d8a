#pragma once

#include <vector>

#include "bench/cpu/contender.h"

namespace tarn::bench {

/// A task set up for Tarn, on data that the peers then share.
struct TarnRun {
  explicit TarnRun(const Task& task);

  Workload workload;
  Contender contender;
  /// What one call must read and write, for the floor.
  std::vector<Tensor> reads;
  std::vector<TensorType> writes;
};

}  // namespace tarn::bench
