#pragma once

#include <cstdint>
#include <span>

#include "tarn/core/tensor.h"

namespace tarn {

/// A file may hold any byte for true, but a C++ bool must be 0 or 1. Other types stay as they are.
inline void normalise_booleans(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return;
  for (auto& byte : std::span(static_cast<std::uint8_t*>(tensor.raw_data()), tensor.bytes())) {
    byte = byte != 0;
  }
}

}  // namespace tarn
