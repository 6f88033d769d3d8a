#include "tarn/ops/quantize.h"

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/fill.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

QuantizeOptions read_quantize_options(OnnxNode& node) {
  QuantizeOptions options;
  if (node.opset() >= 13) options.axis = node.get("axis", options.axis);
  if (node.opset() >= 21) options.block_size = node.get("block_size", options.block_size);
  return options;
}

/// An attribute that names a type from opset `since`, and for which 0 means none.
std::optional<DType> find_type(OnnxNode& node, const char* name, int since) {
  if (node.opset() < since || node.get<std::int64_t>(name, 0) == 0) return std::nullopt;
  return node.get<DType>(name);
}

Symbol zero_point(OnnxNode& node, const Symbol& scale, DType if_omitted) {
  const Symbol given = node.optional_input(2);
  if (given.defined()) return given;
  if (scale.shape() == Shape()) return Scalar(0).as(if_omitted);
  return zeros_like(cast(scale, if_omitted));
}

/// Rounds the quotient to the type of `x` first, where `quantize` keeps it in float32.
Symbol quantize_in_halves(const Symbol& x, const Symbol& scale, const Symbol& zero,
                          const QuantizeOptions& options) {
  const Symbol divisors = scale.shape() == Shape()
                              ? scale
                              : dequantize(ones_like(cast(x, DType::int8)), scale,
                                           zeros_like(cast(scale, DType::int8)), options);
  return quantize(x / divisors, ones_like(scale), zero, options);
}

Symbol load_quantize(OnnxNode& node) {
  // It is for 8-bit floats alone.
  if (node.opset() >= 19) node.ignore("saturate");
  const Symbol scale = node.input(1, OnnxRole::constant);
  const std::optional<DType> wanted = find_type(node, "output_dtype", 21);
  const Symbol zero = zero_point(node, scale, wanted.value_or(DType::uint8));
  if (wanted && zero.dtype() != *wanted) {
    fail("output_dtype is {}, but the zero point is {}", *wanted, zero.dtype());
  }
  const Symbol x = node.input(0);
  const QuantizeOptions options = read_quantize_options(node);
  const bool follows_scale = node.opset() >= 23 && is_floating(scale.dtype());
  const DType precision =
      find_type(node, "precision", 23).value_or(follows_scale ? scale.dtype() : DType::float32);
  if (is_half(precision)) {
    return quantize_in_halves(as_type(x, precision), as_type(scale, precision), zero, options);
  }
  if (precision != DType::float32) fail("cannot divide with the precision {}", precision);
  const DType real = x.dtype() == scale.dtype() && is_floating(x.dtype()) ? x.dtype() : precision;
  return quantize(as_type(x, real), as_type(scale, real), zero, options);
}

Symbol load_dequantize(OnnxNode& node) {
  const Symbol x = node.input(0);
  const Symbol scale = node.input(1, OnnxRole::constant);
  const DType result = find_type(node, "output_dtype", 23).value_or(scale.dtype());
  return dequantize(x, as_type(scale, result), zero_point(node, scale, x.dtype()),
                    read_quantize_options(node));
}

}  // namespace

void add_quantize_rows(OnnxTable& table) {
  table.add("QuantizeLinear", load_quantize);
  table.add("DequantizeLinear", load_dequantize);
  for (const char* const name : {"QuantizeLinear", "DequantizeLinear"}) {
    table.add_export(name, [name](OnnxWriter& out) {
      const auto& options = out.options<QuantizeOptions>();
      return out.add(name, out.inputs(),
                     {{"axis", options.axis}, {"block_size", options.block_size}});
    });
  }
}

}  // namespace tarn
