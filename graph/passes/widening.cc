#include "graph/passes/widening.h"

#include <algorithm>

#include "graph/input_use.h"

namespace tarn {

bool Widening::applies(const RewriteContext& context) const {
  const Node& node = context.node();
  const FWidens::Value* const part = node.op->find<FWidens>();
  if (part == nullptr && !is_view(node)) return false;
  const bool leads = part != nullptr && part->leads;
  const auto calls_for_it = [&](const Symbol& input) {
    return is_half(input.dtype()) &&
           (roundings_.contains(&input.node()) || (leads && context.is_fixed(input)));
  };
  // What backward reads, such as a workspace, must come from the values that backward sees.
  const auto is_saved = [&](const Symbol& output) {
    return output.index() > 0 && !is_half(output.dtype()) && context.readers(output) > 0;
  };
  return std::ranges::any_of(node.inputs, calls_for_it) &&
         std::ranges::count(input_uses(node), InputUse::shape_only) == 0 &&
         std::ranges::none_of(outputs_of(context.result), is_saved) &&
         (part == nullptr || part->unless == nullptr || !part->unless(node));
}

Symbol Widening::cast(const Symbol& value, DType dtype) const {
  const Op& op = registry_.at(Role::cast);
  return make_node(op, op.parse({{"to", to_string(dtype)}}), {value});
}

std::vector<Symbol> Widening::operator()(const RewriteContext& context) {
  if (!applies(context)) return {};
  const Node& node = context.node();
  std::vector<Symbol> inputs = node.inputs;
  for_each_kernel_input(node, [&](const Symbol& input, std::size_t i, InputUse) {
    if (!is_half(input.dtype())) return;
    inputs[i] =
        roundings_.contains(&input.node()) ? input.node().inputs[0] : cast(input, DType::float32);
  });
  std::vector<Symbol> outputs =
      outputs_of(make_node(*node.op, node.attributes, std::move(inputs), node.name));
  for (Symbol& output : outputs) {
    const DType wanted = context.output(output.index()).dtype();
    if (output.dtype() == wanted) continue;
    output = cast(output, wanted);
    roundings_.emplace(&output.node(), output);
  }
  return outputs;
}

}  // namespace tarn
