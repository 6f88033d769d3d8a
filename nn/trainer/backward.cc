#include "nn/trainer/backward.h"

#include <ranges>

#include "core/fail.h"
#include "graph/input_use.h"
#include "graph/passes/value_map.h"
#include "tarn/ops/gradients.h"

namespace tarn::nn {
namespace {

/// What the gradient pass gives where nothing has flowed.
bool is_absent(const Symbol& gradient, const Symbol& value) {
  const Node& node = gradient.node();
  return node.op == &default_registry().at(Role::zeros_like) && node.inputs[0].is(value);
}

/// For each value that the loss depends on, the next on a path to it. The loss is its own.
ValueMap<Symbol> paths_to(const Symbol& loss) {
  const Op* const stop = &default_registry().at("StopGradient");
  ValueMap<Symbol> next({loss});
  next[loss] = loss;
  for (const Symbol& result : std::views::reverse(next.graph.nodes())) {
    if (result.node().op == stop) continue;
    for (const Symbol& output : outputs_of(result)) {
      if (!next[output].defined()) continue;
      for_each_kernel_input(result.node(),
                            [&](const Symbol& input, auto...) { next[input] = output; });
    }
  }
  return next;
}

/// The result of the node on the path that passes no gradient back.
Symbol find_blocker(const Symbol& loss, Symbol value, ValueMap<Symbol>& next) {
  std::vector<Symbol> path;
  while (!value.is(loss)) {
    value = next[value];
    if (!is_floating(value.dtype())) return value;
    path.push_back(value);
  }
  const std::vector<Symbol> slopes = gradients({loss}, path);
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (!is_absent(slopes[i], path[i])) return path[i];
  }
  return loss;
}

}  // namespace

std::vector<Symbol> backward(const Symbol& loss, const std::vector<Symbol>& values) {
  std::vector<Symbol> slopes = gradients({loss}, values);
  ValueMap<Symbol> next = paths_to(loss);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_absent(slopes[i], values[i])) continue;
    if (next.graph.contains(values[i]) && next[values[i]].defined()) {
      fail("no gradient flows through {} to {}; freeze that, or put it behind stop_gradient",
           find_blocker(loss, values[i], next).node().label(), values[i].node().label());
    }
    slopes[i] = {};
  }
  return slopes;
}

}  // namespace tarn::nn
