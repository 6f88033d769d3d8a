#pragma once

// The import half of a row of the ONNX table.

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

/// What an input becomes if the file gives it as a floating-point initializer.
enum class OnnxRole : std::uint8_t {
  automatic,  ///< a parameter, or a constant if it has no axes
  factor,     ///< a parameter, or a constant if it has one element
  parameter,  ///< trained, as weights are
  buffer,     ///< state of this node alone, as running statistics are
  constant,   ///< fixed, as bounds and scales are
};

/// A node of an ONNX file, as a row of the table sees it.
///
/// It notes what the row reads. An input or attribute that is left unread is an error, so nothing
/// in a model is ever ignored.
class OnnxNode {
 public:
  /// Gives an input's value. It is null for an input that the file omits.
  using Source = std::function<Symbol(OnnxRole)>;

  OnnxNode(std::vector<Source> inputs, const OnnxAttributes& attributes, int opset,
           int output_count);

  /// The version that the model imports of this operator's domain.
  int opset() const { return opset_; }
  int output_count() const { return output_count_; }

  /// Throws if the input is omitted. The first read of an input decides its role.
  Symbol input(int index, OnnxRole role = OnnxRole::automatic);
  /// Undefined if the input is omitted.
  Symbol optional_input(int index, OnnxRole role = OnnxRole::automatic);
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

  std::vector<Source> sources_;
  /// Undefined until they are read.
  std::vector<Symbol> inputs_;
  const OnnxAttributes& attributes_;
  std::set<std::string, std::less<>> read_attributes_;
  int opset_;
  int output_count_;
};

}  // namespace tarn
