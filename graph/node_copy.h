#pragma once

// Copies of nodes, for passes that know the types already and so need no inference.

#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn {

/// The node of `result` with other inputs and output types. Gives its first output.
Symbol copy_node(const Symbol& result, std::vector<Symbol> inputs, std::vector<ValueType> outputs);

/// The same with inputs of unchanged types. It is `result` itself if they are the same values.
Symbol with_inputs(const Symbol& result, std::vector<Symbol> inputs);

/// Gives `values[index]` another Layout, on a copy of its node, which the others then follow.
void relabel(std::vector<Symbol>& values, std::size_t index, const Layout& layout);

/// Passes the name of a node on to an unnamed one that stands in for it.
void inherit_name(const Symbol& heir, const Node& original);

}  // namespace tarn
