#pragma once

#include <span>

#include "tarn/core/tensor.h"

namespace tarn {

/// Processes that work together, such as those of `mpi::world()`. All of them must make the same
/// calls in the same order, on tensors of the same types and on one kind of device.
class ProcessGroup {
 public:
  virtual ~ProcessGroup() = default;

  /// This process's number, from 0.
  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Overwrites each float32 or float64 tensor with its sum over the processes.
  virtual void sum(std::span<const Tensor> tensors) = 0;
  /// Overwrites each tensor with that of rank 0.
  virtual void broadcast(std::span<const Tensor> tensors) = 0;
};

}  // namespace tarn
