#pragma once

// Linear quantisation, as in ONNX. `scale` is float32, float16 or bfloat16. It and `zero_point`
// have one shape, which is one of these:
//   one element, for the whole tensor;
//   a vector, for each position along `axis`;
//   that of `x`, but with one position along `axis` for every `block_size`.

#include <cstdint>

#include "tarn/ops/registry.h"

namespace tarn {

struct QuantizeOptions {
  /// A negative one counts from the end.
  std::int64_t axis = 1;
  /// 0 for no blocks. The last block may be short.
  std::int64_t block_size = 0;

  bool operator==(const QuantizeOptions&) const = default;
};

/// `round(x / scale) + zero_point`, with ties to even, saturated to the type of `zero_point`, an
/// integer of 8 or 16 bits. `x` has the type of `scale`, and is divided in float32. NaN gives 0.
template <Operand X, Operand S, Operand Z>
ResultOf<X, S, Z> quantize(const X& x, const S& scale, const Z& zero_point,
                           const QuantizeOptions& options = {}) {
  return call_op("QuantizeLinear", options, x, scale, zero_point);
}

/// `(x - zero_point) * scale`, in the type of `scale`. `x` may also be int32.
template <Operand X, Operand S, Operand Z>
ResultOf<X, S, Z> dequantize(const X& x, const S& scale, const Z& zero_point,
                             const QuantizeOptions& options = {}) {
  return call_op("DequantizeLinear", options, x, scale, zero_point);
}

}  // namespace tarn
