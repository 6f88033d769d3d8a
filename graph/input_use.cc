#include "graph/input_use.h"

#include <algorithm>
#include <utility>

#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"

namespace tarn {

std::vector<InputUse> input_uses(const Op& op, const Attributes& attributes, std::size_t count) {
  std::vector<InputUse> uses(count, InputUse::data);
  const auto mark = [&](const std::vector<int>& inputs, InputUse use) {
    for (const int input : inputs) {
      // The tables also list optional inputs.
      if (std::cmp_less(input, count)) uses[static_cast<std::size_t>(input)] = use;
    }
  };
  if (const auto* inputs = op.find<FMutateInputs>()) mark(*inputs, InputUse::state);
  if (const auto* inputs = op.find<FValueInputs>()) mark(*inputs, InputUse::host_value);
  if (const auto* inputs = op.find<FShapeOnlyInputs>()) {
    mark((*inputs)(attributes), InputUse::shape_only);
  }
  return uses;
}

bool allows_in_place(const Op& op, std::size_t input, std::size_t output) {
  const auto* const pairs = op.find<FInplaceOption>();
  return pairs != nullptr && std::ranges::any_of(*pairs, [&](const FInplaceOption::Pair& pair) {
           return std::cmp_equal(pair.input, input) && std::cmp_equal(pair.output, output);
         });
}

bool is_view(const Node& node) { return node.op != nullptr && node.op->find<FIsView>() != nullptr; }

const Node& owner_of(const Symbol& value) {
  const Node* source = &value.node();
  while (is_view(*source)) source = &source->inputs[0].node();
  return *source;
}

bool writes_state(const Node& node) {
  return node.op != nullptr && node.op->find<FMutateInputs>() != nullptr;
}

}  // namespace tarn
