#pragma once

// Checks on the tensors that a caller gives as outputs.

#include <cstdint>

#include "tarn/core/tensor.h"

namespace tarn {

/// Whether both are defined and share a byte.
inline bool overlap(const Tensor& a, const Tensor& b) {
  if (!a.defined() || !b.defined() || a.device() != b.device()) return false;
  const auto a_begin = reinterpret_cast<std::uintptr_t>(a.raw_data());
  const auto b_begin = reinterpret_cast<std::uintptr_t>(b.raw_data());
  return std::max(a_begin, b_begin) < std::min(a_begin + a.bytes(), b_begin + b.bytes());
}

/// Whether a caller's tensor can stand for a value. Layouts count only if both name one.
inline bool can_hold(const TensorType& given, const TensorType& wanted) {
  if (!given.layout.empty() && !wanted.layout.empty()) return given == wanted;
  return given.dtype == wanted.dtype && given.shape == wanted.shape;
}

}  // namespace tarn
