#pragma once

// From Symbols to ONNX nodes, whose values have numbers but no names yet.

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tarn/io/onnx_table.h"

namespace tarn {

class OnnxExport {
 public:
  struct Operation {
    std::string op_type;
    /// That of the Tarn node that it was written for.
    std::string name;
    std::vector<OnnxValue> inputs;
    std::vector<OnnxValue> outputs;
    OnnxAttributes attributes;
  };
  /// A Tarn value and what stands for it in the file.
  struct Written {
    Symbol symbol;
    OnnxValue value;
  };

  explicit OnnxExport(const OnnxTable& table) : table_(table) {}

  /// Writes these values, and all that they depend on and that is not written yet.
  std::vector<OnnxValue> write(const std::vector<Symbol>& roots);
  OnnxValue write(const Symbol& root) { return write(std::vector{root})[0]; }
  std::vector<OnnxValue> add(std::string op_type, std::vector<OnnxValue> inputs,
                             OnnxAttributes attributes, int output_count);
  bool uses(const Symbol& value) const { return used_.contains({&value.node(), value.index()}); }

  /// Each after those that it reads from.
  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<Written>& written() const { return written_; }

 private:
  std::vector<Symbol> unwritten_nodes(const std::vector<Symbol>& roots);
  void check_rows(const std::vector<Symbol>& nodes) const;
  std::vector<OnnxValue> write_node(const Symbol& result);

  const OnnxTable& table_;
  std::vector<Operation> operations_;
  /// It also keeps alive the nodes that the two tables below point to.
  std::vector<Written> written_;
  std::map<const Node*, std::vector<OnnxValue>> outputs_;
  std::set<std::pair<const Node*, int>> used_;
  int value_count_ = 0;
};

}  // namespace tarn
