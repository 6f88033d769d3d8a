#include <array>

#include "core/fail.h"
#include "io/onnx/element_types.h"
#include "tarn/io/onnx_node.h"

namespace tarn {
namespace {

using IntegerList = std::vector<std::int64_t>;

constexpr std::array<const char*, std::variant_size_v<OnnxAttribute>> kind_names{
    "of a kind that Tarn does not support",
    "an integer",
    "a float",
    "a string",
    "a tensor",
    "a list of integers",
    "a list of floats"};

template <class T>
T convert(const OnnxAttribute& attribute) {
  if (const T* const value = std::get_if<T>(&attribute)) return *value;
  fail("must be {}, but is {}", kind_names[OnnxAttribute(T{}).index()],
       kind_names[attribute.index()]);
}

template <>
bool convert(const OnnxAttribute& attribute) {
  const auto value = convert<std::int64_t>(attribute);
  if (value != 0 && value != 1) fail("must be 0 or 1, but is {}", value);
  return value == 1;
}

template <>
Dims convert(const OnnxAttribute& attribute) {
  return Dims(convert<IntegerList>(attribute));
}

template <>
DType convert(const OnnxAttribute& attribute) {
  const auto number = convert<std::int64_t>(attribute);
  const std::optional<DType> dtype = dtype_from_onnx(number);
  if (!dtype) fail("Tarn does not support element type {}", onnx_type_name(number));
  return *dtype;
}

}  // namespace

OnnxNode::OnnxNode(std::vector<Source> inputs, const OnnxAttributes& attributes, int opset,
                   int output_count)
    : sources_(std::move(inputs)),
      attributes_(attributes),
      opset_(opset),
      output_count_(output_count) {
  while (!sources_.empty() && !sources_.back()) sources_.pop_back();
  inputs_.resize(sources_.size());
  // A hint about memory, which many of the first operators carried.
  if (opset < 6) ignore("consumed_inputs");
}

Symbol OnnxNode::optional_input(int index, OnnxRole role) {
  const auto place = static_cast<std::size_t>(index);
  if (place >= sources_.size() || !sources_[place]) return {};
  if (!inputs_[place].defined()) inputs_[place] = sources_[place](role);
  return inputs_[place];
}

Symbol OnnxNode::input(int index, OnnxRole role) {
  Symbol value = optional_input(index, role);
  if (!value.defined()) fail("input {} is missing", index);
  return value;
}

std::vector<Symbol> OnnxNode::inputs() {
  for (int i = 0; i < std::ssize(inputs_); ++i) input(i);
  return inputs_;
}

template <class T>
std::optional<T> OnnxNode::find(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return std::nullopt;
  read_attributes_.emplace(name);
  return with_context([&] { return fmt::format("attribute {}", name); },
                      [&] { return convert<T>(found->second); });
}

template std::optional<bool> OnnxNode::find(std::string_view);
template std::optional<std::int64_t> OnnxNode::find(std::string_view);
template std::optional<double> OnnxNode::find(std::string_view);
template std::optional<std::string> OnnxNode::find(std::string_view);
template std::optional<Tensor> OnnxNode::find(std::string_view);
template std::optional<IntegerList> OnnxNode::find(std::string_view);
template std::optional<std::vector<double>> OnnxNode::find(std::string_view);
template std::optional<Dims> OnnxNode::find(std::string_view);
template std::optional<DType> OnnxNode::find(std::string_view);

void OnnxNode::fail_missing(std::string_view name) { fail("attribute {} is missing", name); }

void OnnxNode::check_all_read() const {
  for (const auto& attribute : attributes_) {
    if (!read_attributes_.contains(attribute.first)) {
      fail("attribute {} is not supported in opset {}", attribute.first, opset_);
    }
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (sources_[i] && !inputs_[i].defined()) {
      fail("input {} (\"{}\") is not supported in opset {}", i,
           sources_[i](OnnxRole::constant).name(), opset_);
    }
  }
}

}  // namespace tarn
