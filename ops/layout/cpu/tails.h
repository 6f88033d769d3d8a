#pragma once

#include <functional>

#include "tarn/core/tensor.h"

namespace tarn::layout::cpu {

/// A function that sets the tails of a blocked tensor to zero, without allocating. It is empty if
/// the type has no tail.
std::function<void(void* data)> tail_zeroer(const TensorType& type, int threads);

}  // namespace tarn::layout::cpu
