#pragma once

// An ONNX file as plain data, so that only the parser and the serialiser include protobuf.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/graph/model.h"
#include "tarn/io/onnx_table.h"

namespace tarn {

/// About what a node takes in memory once it is loaded, without its names and attributes.
inline constexpr std::size_t onnx_node_bytes = 1024;

/// An `obstacle` is what Tarn lacks for that part, such as "element type string", or nothing.
struct OnnxDocument {
  /// An input or output of the graph.
  struct Port {
    std::string name;
    /// Not read for outputs, whose declared types may be stale.
    ValueType type{};
    std::string obstacle{};
  };
  struct Initializer {
    std::string name;
    TensorType type{};
    /// From a file, each call reads a new tensor.
    std::function<Tensor()> read{};
    /// Only Tarn's own files say.
    OnnxRole role = OnnxRole::automatic;
    std::string obstacle{};
    /// Throws what `read` would for a damaged file, but takes no memory.
    std::function<void()> check = [] {};
  };
  struct Operation {
    /// For messages, such as `MaxPool "pool1"`.
    std::string label() const;

    /// As the table spells it: with its domain, unless that is the default one.
    std::string op_type{};
    std::string name{};
    /// An empty name is an omitted input or output.
    std::vector<std::string> inputs{};
    std::vector<std::string> outputs{};
    OnnxAttributes attributes{};
    int opset = 0;
    std::string obstacle{};
    /// Which of several functions of one name it calls.
    std::string overload{};
    /// In a function: attributes that take their values from those of the call, by name.
    std::map<std::string, std::string> references{};
  };
  struct Function {
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    /// Those without defaults.
    std::set<std::string> attributes;
    OnnxAttributes defaults;
    std::vector<Operation> operations;
  };

  std::string producer;
  ModelInfo info;
  /// By domain. The default one has an empty name.
  std::map<std::string, int> opsets;
  std::string obstacle;
  /// Without those that are also initializers.
  std::vector<Port> inputs;
  std::vector<Initializer> initializers;
  std::vector<Operation> operations;
  std::vector<Port> outputs;
  /// By `op_type` and `overload`.
  std::map<std::pair<std::string, std::string>, Function> functions;
};

/// The `doc_string` by which an initializer keeps its role.
inline std::string_view role_note(OnnxRole role) {
  if (role == OnnxRole::parameter) return "Tarn parameter";
  return role == OnnxRole::buffer ? "Tarn buffer" : "Tarn constant";
}

/// The bytes must outlive the document.
OnnxDocument parse_onnx(std::span<const std::byte> bytes,
                        const std::filesystem::path& external_data_folder);
/// The folder defaults to the file's.
OnnxDocument parse_onnx(const std::filesystem::path& path,
                        const std::filesystem::path& external_data_folder = {});

/// Replaces each call of a model-local function by its body, unless the table has a row for it.
void inline_functions(OnnxDocument& document, const OnnxTable& table);

/// Keeps the operations that the outputs need, each after those that it reads from. If `chosen`
/// names any values, they become the outputs, and inputs that they do not need go too.
void keep_needed(OnnxDocument& document, const std::vector<std::string>& chosen);

void serialise_onnx(const OnnxDocument& document, const std::filesystem::path& path,
                    bool external_data);

}  // namespace tarn
