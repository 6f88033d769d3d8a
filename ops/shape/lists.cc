#include "ops/shape/lists.h"

#include <array>
#include <limits>
#include <utility>

#include "core/fail.h"
#include "graph/input_use.h"
#include "tarn/ops/shape.h"

namespace tarn::shapes {

std::optional<std::vector<std::int64_t>> given_list(const InferContext& context, int input,
                                                    const char* name) {
  const auto& [shape, dtype] = context.inputs.data()[input];
  if ((dtype != DType::int64 && dtype != DType::int32) || shape.rank() > 1) {
    fail("{} must be an int64 or int32 vector, but is {} {}", name, dtype, shape);
  }
  if (context.value(input).defined()) return entries_of(context.value(input));
  if (shape == Shape{0}) return std::vector<std::int64_t>();
  return std::nullopt;
}

std::optional<Dims> given_dims(const InferContext& context, int input, const char* name) {
  const auto list = given_list(context, input, name);
  return list ? std::optional(Dims(*list)) : std::nullopt;
}

std::vector<std::int64_t> entries_of(const Tensor& list) {
  if (list.dtype() == DType::int64) return list.to_vector<std::int64_t>();
  return {list.data<std::int32_t>(), list.data<std::int32_t>() + list.size()};
}

std::vector<Tensor> values_of(const Node& node) {
  std::vector<Tensor> values;
  for (const Symbol& input : node.inputs) values.push_back(input.node().constant);
  return values;
}

Dims resolve_axes(const Dims& axes, int count, int rank) {
  Dims resolved = axes.empty() ? AxisOrder::plain(count).axes() : axes;
  if (resolved.size() != count) fail("needs {} axes, but got {}", count, axes);
  std::array<bool, max_rank> seen{};
  for (std::int64_t& axis : resolved) {
    axis = AxisOrder::plain(rank).position_of(axis);
    if (std::exchange(seen.data()[axis], true)) fail("axes {} name axis {} twice", axes, axis);
  }
  return resolved;
}

Shape forget_sizes(Shape shape, const std::optional<Dims>& axes) {
  if (!shape.has_rank()) return shape;
  const bool is_listed = axes && !axes->empty();
  const int count = is_listed ? axes->size() : shape.rank();
  for (const std::int64_t axis : resolve_axes(axes.value_or(Dims()), count, shape.rank())) {
    shape[static_cast<int>(axis)] = Dim();
  }
  return shape;
}

Shape shape_of_rank(std::int64_t rank) {
  if (rank < 0 || rank > max_rank) fail("would give {} axes; the limit is {}", rank, max_rank);
  return Shape(std::vector<Dim>(static_cast<std::size_t>(rank)));
}

bool is_open_end(std::int64_t end) {
  return end == to_end || end == std::numeric_limits<std::int32_t>::max();
}

std::int64_t add_sizes(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

std::vector<Arranged> follow_first_input(const LayoutContext& context, int list_input,
                                         const Dims& list) {
  const AxisOrder order = context.present(0).order;
  if (order.is_plain()) return {};
  const Node& node = context.node();
  const std::vector<InputUse> uses = input_uses(node);
  std::vector<Symbol> inputs;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    const bool follows = i == 0 || uses[i] == InputUse::shape_only;
    inputs.push_back(follows ? context.input(i, order) : context.input(i));
  }
  inputs.data()[list_input] = list_of(list);
  return {{make_node(*node.op, node.attributes, std::move(inputs)), order}};
}

Dims positions_in_first_input(const LayoutContext& context, Dims axes) {
  for (std::int64_t& axis : axes) axis = context.present(0).order.position_of(axis);
  return axes;
}

}  // namespace tarn::shapes
