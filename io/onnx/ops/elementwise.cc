#include <algorithm>
#include <limits>

#include "core/fail.h"
#include "io/onnx/ops/common.h"
#include "io/onnx/ops/families.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// `b` with axes of size 1 appended, so that its first axis meets `axis` of `a`.
Symbol aligned_at(const Symbol& a, const Symbol& b, std::int64_t axis) {
  if (!a.shape().has_rank() || !b.shape().has_rank()) {
    fail("broadcasting {} from axis {} of {} needs their ranks", b.shape(), axis, a.shape());
  }
  const int rank = a.shape().rank();
  const std::int64_t first = axis < 0 ? axis + rank : axis;
  if (first < 0 || first > rank - b.shape().rank()) {
    fail("cannot broadcast {} from axis {} of {}", b.shape(), axis, a.shape());
  }
  // Reshape keeps the sizes for which it is given 0.
  Dims shape = Dims::filled(b.shape().rank(), 0);
  while (first + shape.size() < rank) shape.push_back(1);
  return call_op("Reshape", ReshapeOptions{.shape = shape}, b);
}

/// Networks learn what they add and multiply by. What they subtract, divide by or compare with is
/// a fixed mean, deviation or threshold.
OnnxRole role_in(std::string_view op) {
  if (op == "Add") return OnnxRole::automatic;
  return op == "Mul" ? OnnxRole::factor : OnnxRole::constant;
}

/// Before opset 7, only the second input could broadcast, from an axis that the node may give.
Symbol load_binary(const char* op, OnnxNode& node) {
  const Symbol a =
      node.input(0, op == std::string_view("Add") ? OnnxRole::automatic : OnnxRole::factor);
  Symbol b = node.input(1, role_in(op));
  if (node.opset() < 7) {
    const auto axis = node.find<std::int64_t>("axis");
    if (node.get("broadcast", false) && axis) b = aligned_at(a, b, *axis);
  }
  return call_op(op, {}, a, b);
}

Symbol load_variadic(const char* op, OnnxNode& node) {
  Symbol result = node.input(0, OnnxRole::factor);
  node.optional_input(1, role_in(op));
  const std::vector<Symbol> inputs = node.inputs();
  if (inputs.size() == 1) return identity(result);
  for (const Symbol& next : std::span(inputs).subspan(1)) result = call_op(op, {}, result, next);
  return result;
}

/// Three or more 16-bit floats are summed in float32, so that they round and overflow only once.
Symbol load_sum(OnnxNode& node, bool averages) {
  const Symbol first = node.input(0);
  const std::vector<Symbol> inputs = node.inputs();
  if (!is_half(first.dtype()) || (!averages && inputs.size() < 3)) {
    const Symbol total = load_variadic("Add", node);
    return averages ? total / inputs.size() : total;
  }
  Symbol total = cast(first, DType::float32);
  for (const Symbol& next : std::span(inputs).subspan(1)) {
    if (next.dtype() != first.dtype()) {
      fail("the element types {} and {} differ", first.dtype(), next.dtype());
    }
    total = total + cast_like(next, total);
  }
  return cast_like(averages ? total / inputs.size() : total, first);
}

/// Before opset 13, it also took integers.
Symbol load_erf(OnnxNode& node) {
  const Symbol x = node.input(0);
  return is_integer(x.dtype()) ? cast_like(erf(cast(x, DType::float64)), x) : erf(x);
}

/// Before opset 7, a list of slopes has one for each channel.
Symbol load_prelu(OnnxNode& node) {
  const Symbol x = node.input(0);
  const Symbol slope = node.input(1, OnnxRole::parameter);
  const bool by_channel = node.opset() < 7 && slope.shape().rank() == 1 && x.shape().rank() > 2;
  return prelu(x, by_channel ? aligned_at(x, slope, 1) : slope);
}

/// A missing bound is one that no element passes. Unlike `maximum` and `minimum`, Clip gives an
/// element that equals its bound all of the gradient.
Symbol load_clip(OnnxNode& node) {
  const Symbol x = node.input(0);
  const auto bound = [&](const char* attribute, int input, double sign) -> Symbol {
    double value = sign * std::numeric_limits<double>::infinity();
    if (node.opset() < 11) {
      value = node.get(attribute, sign * std::numeric_limits<float>::max());
    } else if (const Symbol given = node.optional_input(input, OnnxRole::constant);
               given.defined()) {
      return given;
    }
    return cast(Tensor::scalar(value), x.dtype());
  };
  return clip(x, bound("min", 1, -1), bound("max", 2, 1));
}

Symbol load_selu(OnnxNode& node) {
  const SeluOptions defaults = node.opset() < 6 ? SeluOptions{1.6732, 1.0507} : SeluOptions{};
  return selu(node.input(0),
              {node.get("alpha", defaults.alpha), node.get("gamma", defaults.gamma)});
}

Symbol load_gelu(OnnxNode& node) {
  return gelu(node.input(0), {read_choice(node, "approximate", GeluApproximation::none)});
}

/// Before opset 6, the type is a name.
DType cast_target(OnnxNode& node) {
  if (node.opset() >= 6) return node.get<DType>("to");
  auto name = node.get<std::string>("to");
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "float") return DType::float32;
  return name == "double" ? DType::float64 : TextCodec<DType>::parse(name);
}

/// These attributes only concern the 8-bit floating-point types, which Tarn does not have.
Symbol load_cast(OnnxNode& node, DType to) {
  node.ignore("saturate");
  node.ignore("round_mode");
  return cast(node.input(0), to);
}

void add_unary_rows(OnnxTable& table) {
  for (const char* name : {"Abs",     "Ceil", "Cos", "Exp",      "Floor",      "HardSwish", "IsNaN",
                           "Log",     "Mish", "Neg", "Not",      "Reciprocal", "Relu",      "Round",
                           "Sigmoid", "Sign", "Sin", "Softplus", "Sqrt",       "Tanh"}) {
    table.add(name, [name](OnnxNode& node) { return call_op(name, {}, node.input(0)); });
  }
  table.add("Softsign", [](OnnxNode& node) { return node.input(0) / (1 + abs(node.input(0))); });
  table.add("LeakyRelu", [](OnnxNode& node) {
    return leaky_relu(node.input(0), {node.get("alpha", LeakyReluOptions{}.alpha)});
  });
  table.add("Elu", [](OnnxNode& node) {
    return elu(node.input(0), {node.get("alpha", EluOptions{}.alpha)});
  });
  table.add("HardSigmoid", [](OnnxNode& node) {
    const HardSigmoidOptions defaults;
    return hard_sigmoid(node.input(0),
                        {node.get("alpha", defaults.alpha), node.get("beta", defaults.beta)});
  });
  table.add("Erf", load_erf);
  table.add("Selu", load_selu);
  table.add("Gelu", load_gelu);
  table.add("Cast", [](OnnxNode& node) { return load_cast(node, cast_target(node)); });
  table.add("CastLike", [](OnnxNode& node) {
    return load_cast(node, node.input(1, OnnxRole::constant).dtype());
  });
}

void add_broadcast_rows(OnnxTable& table) {
  for (const char* name : {"Add", "Sub", "Mul", "Div", "Pow", "Equal", "Greater", "GreaterOrEqual",
                           "Less", "LessOrEqual", "And", "Or", "Xor"}) {
    table.add(name, [name](OnnxNode& node) { return load_binary(name, node); });
  }
  table.add("Mod", [](OnnxNode& node) {
    return load_binary(node.get("fmod", false) ? "FMod" : "Mod", node);
  });
  table.add("Max", [](OnnxNode& node) { return load_variadic("Maximum", node); });
  table.add("Min", [](OnnxNode& node) { return load_variadic("Minimum", node); });
  table.add("Sum", [](OnnxNode& node) { return load_sum(node, /*averages=*/false); });
  table.add("Mean", [](OnnxNode& node) { return load_sum(node, /*averages=*/true); });
  table.add("PRelu", load_prelu);
  table.add("Clip", load_clip);
  table.add("Where", [](OnnxNode& node) {
    return where(node.input(0), node.input(1, OnnxRole::factor), node.input(2, OnnxRole::factor));
  });
  table.add("Expand",
            [](OnnxNode& node) { return expand(node.input(0, OnnxRole::factor), node.input(1)); });
}

}  // namespace

void add_elementwise_rows(OnnxTable& table) {
  add_unary_rows(table);
  add_broadcast_rows(table);
  add_elementwise_exports(table);
}

}  // namespace tarn
