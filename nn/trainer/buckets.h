#pragma once

#include <vector>

#include "tarn/core/tensor.h"

namespace tarn::nn {

/// Many tensors in a few blocks of memory, so that an all-reduce sends few messages and copies
/// nothing. They start as zeros.
class Buckets {
 public:
  Buckets(const std::vector<TensorType>& types, Device device);

  const Tensor& operator[](std::size_t index) const { return tensors_[index]; }
  const std::vector<Tensor>& blocks() const { return blocks_; }

  void clear() const;
  /// From buckets of the same types.
  void copy_from(const Buckets& other) const;

 private:
  std::vector<Tensor> blocks_;
  std::vector<Tensor> tensors_;
};

}  // namespace tarn::nn
