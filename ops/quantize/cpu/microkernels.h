#pragma once

#include <cstdint>

#include "tarn/core/dtype.h"

namespace tarn::quantization::cpu {

struct Scales {
  const float* scales;
  const float* zeros;
  /// Whether one of each serves all elements.
  bool repeat;
};

/// The Highway loops between floats and one integer type.
struct Microkernels {
  std::int64_t target;
  void (*quantize)(const float* x, Scales scales, void* y, std::int64_t count);
  void (*dequantize)(const void* x, Scales scales, float* y, std::int64_t count);
};

/// Those of the active instruction set. For int32, `dequantize` takes floats in their place.
Microkernels microkernels(DType integer);

}  // namespace tarn::quantization::cpu
