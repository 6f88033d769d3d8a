#pragma once

#include <array>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tarn/graph/eager.h"
#include "tarn/graph/op.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// Tarn's operators, and any that the program adds. Filled on first use.
Registry& default_registry();

/// Makes a node from an operator's name and attributes in text, as NNVM does.
Symbol make_op(std::string_view op, const TextAttributes& attributes, std::vector<Symbol> inputs,
               std::string name = {});

/// What operator functions take: a Tensor to compute at once, or a Symbol to build a graph.
template <class T>
concept Operand = std::same_as<T, Tensor> || std::same_as<T, Symbol>;

/// Symbol if any operand is one, and otherwise Tensor.
template <class... Operands>
using ResultOf = std::conditional_t<(std::same_as<Operands, Symbol> || ...), Symbol, Tensor>;

/// Applies a registered operator and gives its first output.
template <Operand... Operands>
ResultOf<Operands...> call_op(std::string_view op, Attributes attributes,
                              const Operands&... inputs) {
  const Op& found = default_registry().at(op);
  if constexpr (std::same_as<ResultOf<Operands...>, Symbol>) {
    return make_node(found, std::move(attributes), {Symbol(inputs)...});
  } else {
    return std::move(run_op(found, attributes, std::array{inputs...})[0]);
  }
}

}  // namespace tarn
