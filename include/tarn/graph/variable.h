#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "tarn/core/tensor.h"

namespace tarn {

/// A model's parameter or buffer: a named tensor with a version.
///
/// Executors compare versions before each run, so they never answer from stale weights. Change the
/// value with `assign`, or with an operator that lists it in FMutateInputs, never through the
/// tensor's pointer.
class Variable {
 public:
  /// Takes over `value`, without a copy.
  Variable(std::string name, const Tensor& value, bool trainable);

  const std::string& name() const { return name_; }
  const TensorType& type() const { return type_; }
  /// True for a parameter, false for a buffer such as a running mean.
  bool is_trainable() const { return trainable_; }
  /// Grows with every change. No two changes in a process share a number.
  std::uint64_t version() const { return version_.load(std::memory_order_acquire); }

  /// The current value on `device`. All callers share one copy for each device.
  Tensor value(Device device = {}) const;
  /// Whether `tensor` shares memory with the value, on any device.
  bool overlaps(const Tensor& tensor) const;
  /// Replaces the value with a copy of a tensor of the same shape and type.
  void assign(const Tensor& value);
  /// Tells that a kernel has written a tensor from `value()`, which makes the other copies stale.
  void mark_written(const Tensor& copy);

 private:
  std::string name_;
  TensorType type_;
  bool trainable_;
  std::atomic<std::uint64_t> version_;
  mutable std::mutex mutex_;
  mutable std::vector<Tensor> copies_;
};

}  // namespace tarn
