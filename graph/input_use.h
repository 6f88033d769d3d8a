#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tarn/graph/op.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// What an operator does with one of its inputs.
enum class InputUse : std::uint8_t {
  data,        ///< its kernel reads it
  state,       ///< its kernel writes it: FMutateInputs
  host_value,  ///< inference and prepare read it: FValueInputs
  shape_only,  ///< FShapeOnlyInputs
};

std::vector<InputUse> input_uses(const Op& op, const Attributes& attributes, std::size_t count);

inline std::vector<InputUse> input_uses(const Node& node) {
  if (node.kind != Node::Kind::op) return {};
  return input_uses(*node.op, node.attributes, node.inputs.size());
}

inline bool reaches_kernel(InputUse use) { return use == InputUse::data || use == InputUse::state; }

/// Calls `visit(input, position, use)` for each input that the node's kernel gets a pointer to.
template <class Visit>
void for_each_kernel_input(const Node& node, const Visit& visit) {
  const std::vector<InputUse> uses = input_uses(node);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (reaches_kernel(uses[i])) visit(node.inputs[i], i, uses[i]);
  }
}

bool allows_in_place(const Op& op, std::size_t input, std::size_t output);
bool is_view(const Node& node);
/// The node whose memory the value is: its own, unless it is a view.
const Node& owner_of(const Symbol& value);
bool writes_state(const Node& node);

}  // namespace tarn
