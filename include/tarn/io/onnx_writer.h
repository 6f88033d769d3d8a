#pragma once

// The export half of a row of the ONNX table.

#include <any>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tarn/io/onnx_node.h"

namespace tarn {

/// The opset that Tarn writes. Any other domain is written as version 1.
inline constexpr int onnx_export_opset = 22;

/// A value in the file being written. `{}` is an omitted input.
struct OnnxValue {
  int id = -1;

  bool defined() const { return id >= 0; }
};

/// An attribute to write, such as `{"axis", 1}`.
struct OnnxSetting {
  OnnxSetting(std::string key, const OnnxAttribute& given);
  /// An empty list is left out, so that ONNX's default applies.
  OnnxSetting(std::string key, const Dims& list);
  OnnxSetting(std::string key, DType dtype);

  std::string name;
  OnnxAttribute value;
};
using OnnxSettings = std::vector<OnnxSetting>;

class OnnxExport;

/// A Tarn node that is being saved, and the means to write ONNX nodes for it.
///
/// Values have the same shapes on both sides, so a channels-last one is (N, H, W, C) in the file.
/// A row throws Error for options that have no equivalent.
class OnnxWriter {
 public:
  OnnxWriter(OnnxExport& file, Symbol result) : file_(file), result_(std::move(result)) {}

  /// The Tarn node's first output.
  const Symbol& result() const { return result_; }
  template <class Options>
  const Options& options() const {
    return std::any_cast<const Options&>(result_.node().attributes);
  }
  int input_count() const { return static_cast<int>(result_.node().inputs.size()); }
  /// An input as Tarn has it, with its shape, element type and, for a constant, its tensor.
  const Symbol& source(int index) const;
  /// Whether the model reads this output of the node.
  bool uses(int output) const;

  /// An input as the file has it. Omitted if the node has fewer.
  OnnxValue input(int index) const;
  std::vector<OnnxValue> inputs() const;

  /// Writes an ONNX node with one output.
  OnnxValue add(const std::string& op, std::vector<OnnxValue> inputs,
                const OnnxSettings& attributes = {});
  std::vector<OnnxValue> add(const std::string& op, std::vector<OnnxValue> inputs,
                             const OnnxSettings& attributes, int output_count);
  /// Writes a value that the row has composed from `source`s with other Tarn operators.
  OnnxValue write(const Symbol& composed);

  OnnxValue constant(const Tensor& value) { return write(value); }
  /// An int64 vector, such as axes or pads.
  OnnxValue integers(std::span<const std::int64_t> values);
  OnnxValue integers(const Dims& values) {
    return integers(std::span(values.begin(), values.end()));
  }
  OnnxValue scalar(double value, DType dtype);

  /// Input `index` as (N, C, spatial...), given that it lies in `layout`, which may be empty.
  OnnxValue channels_first(int index, const Layout& layout);
  /// The way back, for a result.
  OnnxValue in_layout(OnnxValue channels_first, const Layout& layout);

 private:
  OnnxExport& file_;
  Symbol result_;
};

}  // namespace tarn
