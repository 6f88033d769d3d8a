#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"

namespace tarn::quantization {

enum class Direction : std::uint8_t { quantize, dequantize };

/// x is [outer, count, inner], and one scale serves `block_size` positions of the middle axis.
struct Plan {
  Plan(Direction way, const KernelSpec& spec);

  /// Which scale and zero point an element has.
  TARN_HOST_DEVICE std::int64_t scale_index(std::int64_t outer, std::int64_t block,
                                            std::int64_t position) const {
    return outer * outer_stride + block * block_stride + (varies_inside ? position : 0);
  }

  Direction direction;
  /// The type of the scale, and that of the zero point.
  DType real;
  DType integer;
  std::int64_t size;
  std::int64_t scale_count;
  std::int64_t count = 1;
  std::int64_t inner;
  std::int64_t block_size = 1;
  std::int64_t outer_stride = 0;
  std::int64_t block_stride = 0;
  bool varies_inside = false;
};

namespace cpu {
Kernel prepare(const Plan& plan, int threads);
}

}  // namespace tarn::quantization
