#pragma once

// From an OnnxDocument to Symbols.

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/onnx/document.h"
#include "tarn/graph/model.h"

namespace tarn {

/// As much of a document as Tarn supports, which `tarn inspect` shows even if that is not all.
class OnnxImport {
 public:
  /// Throws if the graph or a supported node is malformed. The document must outlive this.
  OnnxImport(OnnxDocument& document, const OnnxTable& table);

  /// The document's operations, each after those that it reads from.
  const std::vector<const OnnxDocument::Operation*>& operations() const { return operations_; }
  /// Undefined if the value depends on something unsupported.
  const Symbol& value(const std::string& name) const { return values_.at(name); }

  /// All that Tarn lacks for this model, in words, or nothing.
  std::vector<std::string> unsupported() const;
  /// Throws unless `unsupported()` is empty.
  Model model() const;

 private:
  void define(const std::string& name, Symbol value);
  std::vector<Symbol> load(const OnnxDocument::Operation& operation, const OnnxTable& table);

  const OnnxDocument& document_;
  std::vector<const OnnxDocument::Operation*> operations_;
  std::unordered_map<std::string, Symbol> values_;
  std::set<std::string> missing_operators_;
};

}  // namespace tarn
