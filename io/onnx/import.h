#pragma once

// From an OnnxDocument to Symbols.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "io/onnx/document.h"
#include "io/onnx/weights.h"
#include "tarn/io/onnx.h"

namespace tarn {

/// As much of a document as Tarn supports, which `tarn inspect` shows even if that is not all.
class OnnxImport {
 public:
  /// Throws if the graph's structure is malformed.
  OnnxImport(OnnxDocument document, const OnnxOptions& options);
  OnnxImport(const OnnxImport&) = delete;

  /// With its functions inlined, and only what the outputs need, in order.
  const OnnxDocument& document() const { return document_; }
  /// Nothing if the value depends on something unsupported.
  std::optional<ValueType> type_of(const std::string& name) const;
  /// The outputs of all operations that have loaded.
  std::vector<Symbol> values() const;

  /// The operators, types and features that Tarn lacks for this model, in words.
  std::vector<std::string> unsupported() const;
  /// Whether a row has refused a node.
  bool has_faults() const { return !faults_.empty(); }
  /// Throws, with all that is unsupported and all faults in one message, if there are any.
  void require_complete() const;
  Model model();

 private:
  bool note(const std::string& obstacle);
  void add(const OnnxDocument::Operation& operation, const OnnxTable& table);
  OnnxWeights* weights_read_by(const OnnxDocument::Operation& operation, std::string_view op_type);
  bool add_as_own_weights(const OnnxDocument::Operation& operation);
  bool add_as_cast_weights(const OnnxDocument::Operation& operation);
  OnnxNode::Source source_of(const std::string& name);

  OnnxDocument document_;
  /// A name in neither table depends on something unsupported.
  std::unordered_map<std::string, Symbol> values_;
  std::unordered_map<std::string, OnnxWeights> weights_;
  std::set<std::string> missing_operators_;
  std::set<std::string> obstacles_;
  std::vector<std::string> faults_;
};

}  // namespace tarn
