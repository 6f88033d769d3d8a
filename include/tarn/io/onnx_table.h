#pragma once

// How ONNX's operators become Tarn's. All differences between opsets end in this table.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tarn/core/dims.h"
#include "tarn/core/dtype.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// An attribute's value. The first alternative stands for kinds that Tarn cannot hold, as graphs.
using OnnxAttribute = std::variant<std::monostate, std::int64_t, double, std::string, Tensor,
                                   std::vector<std::int64_t>, std::vector<double>>;
using OnnxAttributes = std::map<std::string, OnnxAttribute, std::less<>>;

/// A node of an ONNX file, as a row of the table sees it.
///
/// It notes what the row reads. An input or attribute that is left unread is an error, so nothing
/// in a model is ever ignored.
class OnnxNode {
 public:
  /// An input that the file omits is an undefined Symbol.
  OnnxNode(std::vector<Symbol> inputs, const OnnxAttributes& attributes, int opset,
           int output_count);

  /// The version that the model imports of this operator's domain.
  int opset() const { return opset_; }
  int output_count() const { return output_count_; }

  /// Throws if the input is omitted.
  Symbol input(int index);
  /// Undefined if the input is omitted.
  Symbol optional_input(int index);
  /// All inputs, less those omitted at the end. Throws if an earlier one is omitted.
  std::vector<Symbol> inputs();

  /// `T` is an alternative of OnnxAttribute, or bool, Dims or DType (from ONNX's type number).
  /// Throws if the attribute is of another kind.
  template <class T>
  std::optional<T> find(std::string_view name);
  template <class T>
  T get(std::string_view name, T fallback) {
    return find<T>(name).value_or(std::move(fallback));
  }
  /// Throws if the attribute is missing.
  template <class T>
  T get(std::string_view name) {
    std::optional<T> value = find<T>(name);
    if (!value) fail_missing(name);
    return *std::move(value);
  }
  /// Accepts an attribute that has no effect on results, such as `consumed_inputs`.
  void ignore(std::string_view name) { read_attributes_.emplace(name); }

  /// Throws if an input or attribute has not been read.
  void check_all_read() const;

 private:
  [[noreturn]] static void fail_missing(std::string_view name);

  std::vector<Symbol> inputs_;
  std::vector<bool> read_inputs_;
  const OnnxAttributes& attributes_;
  std::set<std::string, std::less<>> read_attributes_;
  int opset_;
  int output_count_;
};

/// What Tarn knows of one ONNX operator, in all its versions.
struct OnnxRow {
  /// Builds the node's outputs, in ONNX's order. The file may use fewer of them.
  std::function<std::vector<Symbol>(OnnxNode&)> load{};
};

/// Rows by operator name. A name outside the default domain is written "com.example.Name".
class OnnxTable {
 public:
  /// The rows that come with Tarn. Copy it to add your own.
  static const OnnxTable& standard();

  /// Adds a row, or replaces the one of that name.
  void add(const std::string& name, std::function<std::vector<Symbol>(OnnxNode&)> load);
  /// The same, for an operator with one output.
  void add(const std::string& name, std::function<Symbol(OnnxNode&)> load);

  /// Null if there is none.
  const OnnxRow* find(std::string_view name) const;
  /// Sorted.
  std::vector<std::string> names() const;

 private:
  std::map<std::string, OnnxRow, std::less<>> rows_;
};

}  // namespace tarn
