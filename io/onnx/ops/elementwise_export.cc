// Saving element-wise, broadcasting and filling operators. Where ONNX's operator takes fewer
// element types than Tarn's, the work is done in one that it takes.

#include <algorithm>

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// The type in which ONNX's operator can stand in for Tarn's on the given one.
using Carrier = DType (*)(DType);

bool is_unsigned(DType dtype) { return is_integer(dtype) && dtype >= DType::uint8; }

DType as_number(DType dtype) { return dtype == DType::boolean ? DType::int32 : dtype; }
DType as_bool(DType) { return DType::boolean; }
DType as_signed(DType dtype) { return is_unsigned(dtype) ? DType::int64 : dtype; }
DType as_float_or_word(DType dtype) {
  return is_floating(dtype) || dtype == DType::int32 ? dtype : DType::int64;
}

OnnxValue apply_in(OnnxWriter& out, const char* op, Carrier carrier,
                   const OnnxSettings& settings = {}) {
  std::vector<OnnxValue> inputs;
  inputs.reserve(static_cast<std::size_t>(out.input_count()));
  for (int i = 0; i < out.input_count(); ++i) {
    inputs.push_back(input_as(out, i, carrier(out.source(i).dtype())));
  }
  return out.add(op, inputs, settings);
}

OnnxValue compute_in(OnnxWriter& out, const char* op, Carrier carrier,
                     const OnnxSettings& settings = {}) {
  return as_result(out, apply_in(out, op, carrier, settings), carrier(out.source(0).dtype()));
}

/// ONNX's has the divisor's sign only for integers.
OnnxValue save_mod(OnnxWriter& out) {
  const Symbol& b = out.source(1);
  if (!is_floating(b.dtype())) return compute_in(out, "Mod", as_number);
  const Symbol rest = fmod(out.source(0), b);
  return out.write(where(less(sign(rest) * sign(b), 0), rest + b, rest));
}

OnnxValue save_hypot(OnnxWriter& out) {
  const Symbol a = cast(out.source(0), DType::float64);
  const Symbol b = cast(out.source(1), DType::float64);
  return as_result(out, out.write(sqrt(a * a + b * b)), DType::float64);
}

/// ONNX's slope cannot make the result larger than `x`.
OnnxValue save_prelu(OnnxWriter& out) {
  const Symbol& x = out.source(0);
  if (x.shape().dims() == out.result().shape().dims()) {
    return compute_in(out, "PRelu", as_float_or_word);
  }
  return out.write(where(less(x, 0), x * out.source(1), x));
}

/// ONNX's bounds are scalars.
OnnxValue save_clip(OnnxWriter& out) {
  if (out.source(1).shape() == Shape() && out.source(2).shape() == Shape()) {
    return compute_in(out, "Clip", as_number);
  }
  return out.write(minimum(maximum(out.source(0), out.source(1)), out.source(2)));
}

OnnxValue save_broadcast_axis(OnnxWriter& out) {
  const auto& [axes, sizes] = out.options<BroadcastAxisOptions>();
  const Shape& x = out.source(0).shape();
  if (!x.has_rank()) fail("ONNX needs the rank of the input, which is not known");
  Dims shape = Dims::filled(x.rank(), 1);
  for (int i = 0; i < axes.size(); ++i) shape[resolve_axis(axes[i], x)] = sizes[i];
  return out.add("Expand", {out.input(0), out.integers(shape)});
}

OnnxValue save_fill(OnnxWriter& out, Scalar value) {
  return out.write(broadcast_like(value.as(out.result().dtype()), out.source(0)));
}

template <class Options>
void add_with_alpha(OnnxTable& table, const char* op) {
  table.add_export(op, [op](OnnxWriter& out) {
    return out.add(op, out.inputs(), {{"alpha", out.options<Options>().alpha}});
  });
}

void add_unary_exports(OnnxTable& table) {
  for (const char* op :
       {"Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "HardSwish", "IsNaN", "Log", "Mish",
        "Reciprocal", "Round", "Sigmoid", "Sign", "Sin", "Softplus", "Sqrt", "Tanh"}) {
    table.add_export(op, op);
  }
  table.add_export("Neg", [](OnnxWriter& out) { return compute_in(out, "Neg", as_signed); });
  table.add_export("Not", [](OnnxWriter& out) { return apply_in(out, "Not", as_bool); });
  table.add_export("Relu", [](OnnxWriter& out) {
    return is_unsigned(out.result().dtype()) ? out.input(0) : out.add("Relu", out.inputs());
  });
  table.add_export(
      "Silu", [](OnnxWriter& out) { return out.write(out.source(0) * sigmoid(out.source(0))); });
  add_with_alpha<LeakyReluOptions>(table, "LeakyRelu");
  add_with_alpha<EluOptions>(table, "Elu");
  table.add_export("Selu", [](OnnxWriter& out) {
    const auto [alpha, gamma] = out.options<SeluOptions>();
    return out.add("Selu", out.inputs(), {{"alpha", alpha}, {"gamma", gamma}});
  });
  table.add_export("HardSigmoid", [](OnnxWriter& out) {
    const auto [alpha, beta] = out.options<HardSigmoidOptions>();
    return out.add("HardSigmoid", out.inputs(), {{"alpha", alpha}, {"beta", beta}});
  });
  table.add_export("Gelu", [](OnnxWriter& out) {
    return out.add("Gelu", out.inputs(),
                   {choice("approximate", out.options<GeluOptions>().approximate)});
  });
  table.add_export(
      "Cast", [](OnnxWriter& out) { return as_result(out, out.input(0), out.source(0).dtype()); });
}

void add_binary_exports(OnnxTable& table) {
  const auto add_arithmetic = [&](const char* op, const char* onnx_name) {
    table.add_export(op, [=](OnnxWriter& out) { return compute_in(out, onnx_name, as_number); });
  };
  for (const char* op : {"Add", "Sub", "Mul", "Div"}) add_arithmetic(op, op);
  add_arithmetic("Maximum", "Max");
  add_arithmetic("Minimum", "Min");
  for (const char* op : {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}) {
    table.add_export(op, [op](OnnxWriter& out) { return apply_in(out, op, as_number); });
  }
  for (const char* op : {"And", "Or", "Xor"}) {
    table.add_export(op, [op](OnnxWriter& out) { return apply_in(out, op, as_bool); });
  }
  table.add_export("Equal", "Equal");
  table.add_export(
      "NotEqual", [](OnnxWriter& out) { return out.add("Not", {out.add("Equal", out.inputs())}); });
  table.add_export("Pow", [](OnnxWriter& out) { return compute_in(out, "Pow", as_float_or_word); });
  table.add_export("Mod", save_mod);
  table.add_export(
      "FMod", [](OnnxWriter& out) { return compute_in(out, "Mod", as_number, {{"fmod", 1}}); });
  table.add_export("Hypot", save_hypot);
  table.add_export("PRelu", save_prelu);
  table.add_export("Clip", save_clip);
  table.add_export("Where", "Where");
}

void add_repeat_exports(OnnxTable& table) {
  table.add_export("Expand", "Expand");
  table.add_export("BroadcastTo", [](OnnxWriter& out) {
    return out.add("Expand", {out.input(0), out.integers(out.options<BroadcastToOptions>().shape)});
  });
  table.add_export("BroadcastLike", [](OnnxWriter& out) {
    return out.add("Expand", {out.input(0), out.add("Shape", {out.input(1)})});
  });
  table.add_export("BroadcastAxis", save_broadcast_axis);
  table.add_export("ZerosLike", [](OnnxWriter& out) { return save_fill(out, 0); });
  table.add_export("OnesLike", [](OnnxWriter& out) { return save_fill(out, 1); });
  table.add_export(
      "FullLike", [](OnnxWriter& out) { return save_fill(out, out.options<FullOptions>().value); });
}

}  // namespace

void add_elementwise_exports(OnnxTable& table) {
  add_unary_exports(table);
  add_binary_exports(table);
  add_repeat_exports(table);
}

}  // namespace tarn
