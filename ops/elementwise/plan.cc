#include "ops/elementwise/plan.h"

#include <algorithm>
#include <numeric>

namespace tarn::elementwise {
namespace {

bool repeat_alike(const Axis& a, const Axis& b) {
  return std::ranges::equal(a.strides, b.strides,
                            [](std::int64_t x, std::int64_t y) { return (x == 0) == (y == 0); });
}

void add_tail(const TensorType& type, int block_axis, std::vector<Tail>& tails) {
  const auto [letter, block] = type.layout[block_axis];
  const std::int64_t used = type.layout.logical_size(letter).value_or(0) % block;
  if (used == 0) return;
  const Dims& shape = type.shape;
  const int outer_axis = type.layout.axis_of(letter);
  const auto first_in = [&](int axis) { return axis == block_axis ? used : shape[axis] - 1; };
  const auto [row, column] = std::minmax(outer_axis, block_axis);
  const std::int64_t between = shape.slice(row + 1, column).product();
  const std::int64_t inner =
      shape.slice(column + 1, shape.size()).product() * static_cast<int>(size_of(type.dtype));
  tails.push_back({shape.slice(0, row).product(), shape[row] * between, first_in(row) * between,
                   shape[column] * inner, first_in(column) * inner});
}

}  // namespace

Plan::Plan(const Formula& what, std::span<const TensorType> types, const TensorType& result,
           Request request)
    : formula(what),
      operand_count(
          std::visit([]<class Family>(Family) { return operands_of<Family>; }, what.function)),
      compute(compute_type(types[operand_count - 1].dtype)),
      output(result.dtype),
      accumulates(request == Request::add),
      size(result.size()) {
  for (int k = 0; k < operand_count; ++k) {
    dtypes[k] = types[k].dtype;
    operand_sizes[k] = 1;
  }
  for (int back = 1; back <= result.shape.size(); ++back) {
    Axis axis{result.shape[result.shape.size() - back]};
    if (axis.size == 1) continue;
    for (int k = 0; k < operand_count; ++k) {
      const Dims& shape = types[k].shape;
      if (back > shape.size() || shape[shape.size() - back] == 1) continue;
      axis.strides[k] = operand_sizes[k];
      operand_sizes[k] *= axis.size;
    }
    if (rank > 0 && repeat_alike(axes[rank - 1], axis)) {
      axes[rank - 1].size *= axis.size;
    } else {
      axes[rank++] = axis;
    }
  }
  rank = std::max(rank, 1);
  for (int axis = 0; axis < result.layout.rank(); ++axis) {
    if (result.layout[axis].block > 1) add_tail(result, axis, tails);
  }
}

bool Plan::is_all(DType dtype) const {
  return output == dtype &&
         std::count(dtypes.begin(), dtypes.begin() + operand_count, dtype) == operand_count;
}

Tiling::Tiling(const Plan& plan, std::int64_t most_elements, int last_axis) {
  last_axis = std::min(last_axis, plan.rank - 1);
  while (axis < last_axis && plan.axes[axis].size <= most_elements / inner / 2) {
    inner *= plan.axes[axis++].size;
  }
  const std::int64_t size = plan.axes[axis].size;
  const std::int64_t most_steps = most_elements / inner;
  // Tiles are of even size, and whole cache lines where they can be, which keeps vectors aligned.
  constexpr std::int64_t line = 16;
  std::int64_t unit = line / std::gcd(inner, line);
  if (unit > most_steps || size <= most_steps) unit = 1;
  const std::int64_t pieces = ceil_div(size, most_steps / unit * unit);
  steps = round_up(ceil_div(size, pieces), unit);
  count = ceil_div(size, steps) * (plan.size / inner / size);
}

Tile::Tile(const Plan& plan, const Tiling& tiling, std::int64_t index)
    : plan_(plan), tiling_(tiling) {
  std::int64_t elements = tiling.inner;
  for (int axis = tiling.axis; index > 0; ++axis) {
    const std::int64_t step = axis == tiling.axis ? tiling.steps : 1;
    const std::int64_t positions = ceil_div(plan.axes[axis].size, step);
    move(axis, index % positions * step);
    index /= positions;
    start_ += position_[axis] * elements;
    elements *= plan.axes[axis].size;
  }
}

}  // namespace tarn::elementwise
