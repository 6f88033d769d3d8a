#pragma once

#include <cstddef>

#include "tarn/core/tensor.h"

namespace tarn::bench {

/// Zeroes the lanes of a blocked tensor that lie past its channel count.
void clear_tail(const Tensor& tensor);

/// Random values, at the speed of a copy. Tensors of different `series` differ.
Tensor random_tensor(const TensorType& type, std::size_t series);

/// A tensor with every bit set, so that a cell which nobody writes fails the check.
Tensor poisoned_tensor(const TensorType& type);

/// Whether two results of the same byte count differ by no more than rounding explains.
bool agree(const Tensor& a, const Tensor& b);

}  // namespace tarn::bench
