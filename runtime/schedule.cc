#include "runtime/schedule.h"

#include <algorithm>
#include <ranges>

#include "graph/input_use.h"

namespace tarn {
namespace {

/// Nodes run depth first from the roots. In this order, each layer's weight gradient is computed as
/// soon as it can be, and the large values that it reads can go.
std::vector<Symbol> shallowest_first(std::vector<Symbol> roots) {
  ValueMap<std::size_t> depths(roots);
  for (const Symbol& result : depths.graph.nodes()) {
    std::size_t depth = 0;
    for (const Symbol& input : result.node().inputs) depth = std::max(depth, depths[input] + 1);
    depths.set_outputs(result, std::vector(result.node().outputs.size(), depth));
  }
  std::ranges::stable_sort(roots, {}, [&](const Symbol& root) { return depths[root]; });
  return roots;
}

}  // namespace

Schedule::Schedule(const BoundGraph& bound, Folder& folder)
    : values_(shallowest_first(bound.roots())) {
  find_computed_values(bound, folder);
  resolve_views();
  order_nodes(bound);
  find_last_reads(bound);
}

bool Schedule::must_run(const Symbol& result) const {
  return result.node().kind == Node::Kind::op &&
         (writes_state(result.node()) ||
          std::ranges::any_of(outputs_of(result), [&](auto& out) { return is_computed(out); }));
}

void Schedule::find_computed_values(const BoundGraph& bound, Folder& folder) {
  const auto need = [&](const Symbol& value, auto...) {
    values_[value].is_computed = !folder.is_fixed(value);
  };
  std::ranges::for_each(bound.outputs, need);
  for (const Symbol& result : std::views::reverse(graph().nodes())) {
    if (must_run(result)) for_each_kernel_input(result.node(), need);
  }
}

void Schedule::resolve_views() {
  for (const Symbol& result : graph().nodes()) {
    for (const Symbol& output : outputs_of(result)) values_[output].source = output;
    if (is_view(result.node()) && is_computed(result)) {
      values_[result].source = source(result.node().inputs[0]);
    }
  }
}

void Schedule::order_nodes(const BoundGraph& bound) {
  for (const Symbol& result : graph().nodes()) {
    const Node& node = result.node();
    if (!must_run(result) || is_view(node) || writes_state(node)) continue;
    order_.push_back(result);
    for_each_kernel_input(
        node, [&](const Symbol& input, auto...) { values_[source(input)].feeds_a_kernel = true; });
  }
  std::ranges::stable_partition(order_,
                                [&](const Symbol& result) { return !is_better_late(result); });
  for (const Symbol& update : bound.updates) order_.push_back(update.sibling(0));
}

/// Whether only updates and the caller wait for a node, and its inputs take less memory meanwhile
/// than its results would. That holds for the gradients of a network's largest weights.
bool Schedule::is_better_late(const Symbol& result) const {
  const auto bytes_of = [](const Symbol& value) {
    return static_cast<double>(value.type().bytes());
  };
  double growth = 0;
  for (const Symbol& output : outputs_of(result)) {
    if (values_[output].feeds_a_kernel) return false;
    if (is_computed(output)) growth += bytes_of(output);
  }
  for_each_kernel_input(result.node(),
                        [&](const Symbol& input, auto...) { growth -= bytes_of(input); });
  return growth > 0;
}

void Schedule::find_last_reads(const BoundGraph& bound) {
  for (std::size_t time = 0; time < order_.size(); ++time) {
    for_each_kernel_input(order_[time].node(), [&](const Symbol& input, auto...) {
      values_[source(input)].last_read = time;
    });
  }
  for (const Symbol& output : bound.outputs) values_[source(output)].last_read = forever;
}

}  // namespace tarn
