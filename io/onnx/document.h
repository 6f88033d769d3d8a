#pragma once

// An ONNX file as plain data, so that only the parser includes protobuf.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tarn/graph/inference.h"
#include "tarn/io/onnx_table.h"

namespace tarn {

struct OnnxDocument {
  struct Input {
    std::string name;
    /// Empty if Tarn lacks the type.
    std::optional<ValueType> type;
  };
  struct Initializer {
    std::string name;
    /// Undefined if Tarn lacks the type.
    Tensor value;
  };
  struct Operation {
    /// For messages, such as `MaxPool "pool1"`.
    std::string label() const;

    /// As the table spells it: with its domain, unless that is the default one.
    std::string op_type;
    std::string name;
    /// An empty name is an omitted input or output.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    OnnxAttributes attributes;
    int opset = 0;
    /// False if an attribute holds a tensor of a type that Tarn lacks.
    bool is_complete = true;
  };

  std::string producer;
  /// By domain. The default one has an empty name.
  std::map<std::string, int> opsets;
  /// Without those that are also initializers.
  std::vector<Input> inputs;
  std::vector<Initializer> initializers;
  std::vector<Operation> operations;
  std::vector<std::string> outputs;
  /// What Tarn lacks apart from operators, such as "element type string".
  std::set<std::string> unsupported;
};

OnnxDocument parse_onnx(std::span<const std::byte> bytes);
OnnxDocument parse_onnx(const std::filesystem::path& path);

}  // namespace tarn
