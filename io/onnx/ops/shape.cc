#include "tarn/ops/shape.h"

#include "core/fail.h"
#include "io/onnx/ops/families.h"

namespace tarn {
namespace {

Tensor read_constant(OnnxNode& node) {
  using Integers = std::vector<std::int64_t>;
  if (const auto tensor = node.find<Tensor>("value")) return *tensor;
  if (const auto value = node.find<std::int64_t>("value_int")) return Tensor::scalar(*value);
  if (const auto values = node.find<Integers>("value_ints")) {
    return Tensor::from({std::ssize(*values)}, *values);
  }
  if (const auto value = node.find<double>("value_float")) {
    return Tensor::scalar(static_cast<float>(*value));
  }
  if (const auto values = node.find<std::vector<double>>("value_floats")) {
    return Tensor::from({std::ssize(*values)}, std::vector<float>(values->begin(), values->end()));
  }
  // Names the attribute, if there is one such as value_string.
  node.check_all_read();
  fail("attribute value is missing");
}

Symbol load_reshape(OnnxNode& node) {
  if (node.opset() < 5) {
    node.ignore("consumed_inputs");
    return call_op("Reshape", ReshapeOptions{.shape = node.get<Dims>("shape")}, node.input(0));
  }
  const bool allow_zero = node.opset() >= 14 && node.get("allowzero", false);
  return reshape_to(node.input(0), node.input(1), allow_zero);
}

}  // namespace

void add_shape_rows(OnnxTable& table) {
  table.add("Constant", [](OnnxNode& node) { return Symbol(read_constant(node)); });
  table.add("Identity", [](OnnxNode& node) { return identity(node.input(0)); });
  table.add("Reshape", load_reshape);
  table.add("Flatten", [](OnnxNode& node) {
    return flatten(node.input(0), node.get<std::int64_t>("axis", 1));
  });
}

}  // namespace tarn
