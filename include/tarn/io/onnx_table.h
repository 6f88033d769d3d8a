#pragma once

// How ONNX's operators become Tarn's, and back. All differences between opsets end in this table.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/io/onnx_node.h"
#include "tarn/io/onnx_writer.h"

namespace tarn {

/// An ONNX operator outside the default domain is written "com.example.Name".
class OnnxTable {
 public:
  /// Builds an ONNX node's outputs, in any opset. The file may use fewer of them.
  using Import = std::function<std::vector<Symbol>(OnnxNode&)>;
  /// Writes a Tarn node, and gives its outputs. It may leave out the last ones if they are unused.
  using Export = std::function<std::vector<OnnxValue>(OnnxWriter&)>;

  /// The rows that come with Tarn. Copy it to add your own.
  static const OnnxTable& standard();

  /// Says how to load the ONNX operator of this name. It replaces an earlier row.
  void add(const std::string& name, Import load);
  /// The same, for an operator with one output.
  void add(const std::string& name, std::function<Symbol(OnnxNode&)> load);

  /// Says how to save the Tarn operator of this name. It replaces an earlier row.
  void add_export(const std::string& op, Export save);
  /// The same, for an operator with one output.
  void add_export(const std::string& op, std::function<OnnxValue(OnnxWriter&)> save);
  /// The same, for one that is an ONNX operator with the same inputs and no attributes.
  void add_export(const std::string& op, const std::string& onnx_name);

  /// Null if there is none.
  const Import* find(std::string_view name) const;
  const Export* find_export(std::string_view op) const;
  /// The ONNX operators that load, sorted.
  std::vector<std::string> names() const;

 private:
  std::map<std::string, Import, std::less<>> imports_;
  std::map<std::string, Export, std::less<>> exports_;
};

}  // namespace tarn
