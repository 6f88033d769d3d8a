// What the public functions share.

#include <algorithm>

#include "graph/input_use.h"
#include "ops/shape/foresight.h"
#include "tarn/ops/shape.h"

namespace tarn {
namespace {

bool has_once(const Symbol& value, const Dim& dim) {
  return value.shape().has_rank() && std::ranges::count(value.shape().dims(), dim) == 1;
}

/// `value`, the input that it has this named dimension from, and so on for a limited way.
std::vector<const Node*> lineage(const Symbol& value, const Dim& dim) {
  constexpr std::size_t most_steps = 500;
  std::vector<const Node*> nodes;
  for (const Symbol* step = &value; nodes.size() < most_steps && has_once(*step, dim);) {
    const std::vector<Symbol>& inputs = nodes.emplace_back(&step->node())->inputs;
    const auto source =
        std::ranges::find_if(inputs, [&](const Symbol& input) { return has_once(input, dim); });
    if (source == inputs.end()) break;
    step = &*source;
  }
  return nodes;
}

/// Whether the entry is the size of this axis of `x`. An equal name is not enough, because files
/// give one name, such as "?", to sizes that differ.
bool is_size_of(const shapes::Entry& entry, const Symbol& x, int axis) {
  if (!entry.measured.defined() || axis >= x.shape().rank()) return false;
  if (entry.measured.is(x)) return entry.axis == axis;
  const Dim& dim = entry.measured.shape()[entry.axis];
  if (dim.name().empty() || dim != x.shape()[axis]) return false;
  std::vector<const Node*> sources = lineage(x, dim);
  std::ranges::sort(sources);
  return std::ranges::any_of(lineage(entry.measured, dim), [&](const Node* node) {
    return std::ranges::binary_search(sources, node);
  });
}

ReshapeOptions with_outline(ReshapeOptions options, const Symbol& x, const Symbol& shape) {
  if (shape.dtype() != DType::int64 || shape.node().kind != Node::Kind::op) return options;
  const std::vector<shapes::Entry> entries = shapes::foreseen_entries(shape);
  if (entries.size() > max_rank) return options;
  Dims& outline = options.outline;
  for (const shapes::Entry& entry : entries) {
    const std::int64_t number = entry.number.value_or(shapes::open_size);
    if (is_size_of(entry, x, outline.size())) {
      outline.push_back(0);
    } else {
      outline.push_back(number < -1 || (number == 0 && options.allow_zero) ? shapes::open_size
                                                                           : number);
    }
  }
  // A single open size is what the others leave over.
  if (std::ranges::count_if(outline, [](std::int64_t size) { return size < 0; }) == 1 &&
      std::ranges::count(x.shape().dims(), Dim(0)) == 0) {
    std::ranges::replace(outline, shapes::open_size, -1);
  }
  return options;
}

}  // namespace

Tensor list_of(std::span<const std::int64_t> values) {
  return Tensor::from({std::ssize(values)}, std::vector(values.begin(), values.end()));
}

std::vector<Tensor> detail::apply(std::string_view op, const Attributes& attributes,
                                  const std::vector<Tensor>& inputs, std::size_t output_count) {
  return run_op(default_registry().at(op), attributes, inputs, output_count);
}

std::vector<Symbol> detail::apply(std::string_view name, const Attributes& attributes,
                                  std::vector<Symbol> inputs, std::size_t) {
  const Op& op = default_registry().at(name);
  const std::vector<InputUse> uses = input_uses(op, attributes, inputs.size());
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == InputUse::host_value) inputs[i] = shapes::foreseen(inputs[i]);
  }
  Attributes informed = attributes;
  if (auto* const options = std::any_cast<ReshapeOptions>(&informed)) {
    *options = with_outline(*options, inputs.at(0), inputs.at(1));
  }
  return outputs_of(make_node(op, std::move(informed), std::move(inputs)));
}

}  // namespace tarn
