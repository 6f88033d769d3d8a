#include "core/fail.h"
#include "io/onnx/element_types.h"
#include "io/onnx/export.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

/// Where the axes (N, C, spatial...) lie in a layout.
AxisOrder positions_in(const Layout& layout) {
  if (layout.is_blocked()) fail("ONNX has no equivalent of the blocked layout {}", layout);
  const Layout plain = Layout::channels_first(layout.spatial_rank());
  Dims positions;
  for (int axis = 0; axis < plain.rank(); ++axis) {
    positions.push_back(layout.axis_of(plain[axis].letter));
  }
  return AxisOrder(positions);
}

OnnxValue transposed(OnnxWriter& out, OnnxValue value, const AxisOrder& order) {
  return order.is_plain() ? value : out.add("Transpose", {value}, {{"perm", order.axes()}});
}

}  // namespace

// NOLINTNEXTLINE(modernize-pass-by-value): moving the variant sets off false warnings in g++ 12.
OnnxSetting::OnnxSetting(std::string key, const OnnxAttribute& given)
    : name(std::move(key)), value(given) {}

OnnxSetting::OnnxSetting(std::string key, const Dims& list) : name(std::move(key)) {
  if (!list.empty()) value = std::vector(list.begin(), list.end());
}

OnnxSetting::OnnxSetting(std::string key, DType dtype)
    : name(std::move(key)), value(onnx_type_number(dtype)) {}

const Symbol& OnnxWriter::source(int index) const {
  if (index < 0 || index >= input_count()) fail("input {} is missing", index);
  return result_.node().inputs[static_cast<std::size_t>(index)];
}

bool OnnxWriter::uses(int output) const {
  return output < std::ssize(result_.node().outputs) && file_.uses(result_.sibling(output));
}

OnnxValue OnnxWriter::input(int index) const {
  return index < input_count() ? file_.write(source(index)) : OnnxValue{};
}

std::vector<OnnxValue> OnnxWriter::inputs() const {
  std::vector<OnnxValue> values;
  for (const Symbol& input : result_.node().inputs) values.push_back(file_.write(input));
  return values;
}

OnnxValue OnnxWriter::add(const std::string& op, std::vector<OnnxValue> inputs,
                          const OnnxSettings& attributes) {
  return add(op, std::move(inputs), attributes, 1)[0];
}

std::vector<OnnxValue> OnnxWriter::add(const std::string& op, std::vector<OnnxValue> inputs,
                                       const OnnxSettings& attributes, int output_count) {
  OnnxAttributes given;
  for (const auto& [name, value] : attributes) {
    if (!std::holds_alternative<std::monostate>(value)) given[name] = value;
  }
  while (!inputs.empty() && !inputs.back().defined()) inputs.pop_back();
  return file_.add(op, std::move(inputs), std::move(given), output_count);
}

OnnxValue OnnxWriter::write(const Symbol& composed) { return file_.write(composed); }

OnnxValue OnnxWriter::integers(std::span<const std::int64_t> values) {
  return constant(Tensor::from({std::ssize(values)}, std::vector(values.begin(), values.end())));
}

OnnxValue OnnxWriter::scalar(double value, DType dtype) {
  return constant(cast(Tensor::scalar(value), dtype));
}

OnnxValue OnnxWriter::channels_first(int index, const Layout& layout) {
  return layout.empty() ? input(index) : transposed(*this, input(index), positions_in(layout));
}

OnnxValue OnnxWriter::in_layout(OnnxValue channels_first, const Layout& layout) {
  if (layout.empty()) return channels_first;
  return transposed(*this, channels_first, positions_in(layout).inverse());
}

}  // namespace tarn
