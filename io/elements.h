#pragma once

// From the bytes of a file to the elements of a host tensor.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "tarn/core/tensor.h"

namespace tarn {

static_assert(std::endian::native == std::endian::little,
              "the readers assume a little-endian host");

inline std::span<std::byte> bytes_of(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.raw_data()), tensor.bytes()};
}

/// A file may hold any byte for true, but a C++ bool must be 0 or 1. Other types stay as they are.
inline void normalise_booleans(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return;
  for (std::byte& byte : bytes_of(tensor)) byte = std::min(byte, std::byte{1});
}

inline void swap_byte_order(const Tensor& tensor) {
  const std::size_t width = size_of(tensor.dtype());
  for (auto rest = bytes_of(tensor); !rest.empty(); rest = rest.subspan(width)) {
    std::ranges::reverse(rest.first(width));
  }
}

}  // namespace tarn
