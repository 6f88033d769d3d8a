#include "tarn/graph/layout_choice.h"

#include <tuple>

#include "graph/input_use.h"

namespace tarn {

Symbol LayoutContext::input(std::size_t index) const {
  return input(index, AxisOrder::plain(present(index).order.rank()));
}

AxisOrder LayoutContext::leading_order() const {
  const std::vector<InputUse> uses = input_uses(node());
  // Between equals, an order that some kernel asked for is likely to be asked for again.
  const auto weight = [&](std::size_t index) {
    const AxisOrder& order = present(index).order;
    return std::tuple(uses[index] != InputUse::host_value, order.rank(), !is_fixed(index),
                      shape(index).product(), uses[index] == InputUse::data,
                      order == AxisOrder::channels_last(order.rank()), order.is_plain());
  };
  std::size_t leader = 0;
  for (std::size_t i = 1; i < uses.size(); ++i) {
    if (weight(i) > weight(leader)) leader = i;
  }
  return present(leader).order;
}

std::vector<Arranged> LayoutContext::throughout(const AxisOrder& order,
                                                Attributes attributes) const {
  if (order.is_plain()) return {};
  const std::vector<InputUse> uses = input_uses(node());
  std::vector<Symbol> inputs;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    inputs.push_back(uses[i] == InputUse::host_value ? input(i) : input(i, order));
  }
  std::vector<Arranged> outputs;
  for (const Symbol& output :
       outputs_of(make_node(*node().op, std::move(attributes), std::move(inputs)))) {
    outputs.push_back({output, order});
  }
  return outputs;
}

}  // namespace tarn
