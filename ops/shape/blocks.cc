// depth_to_space and space_to_depth, each as a Transpose between two Reshapes.

#include <algorithm>

#include "core/fail.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/rearrange.h"

namespace tarn {
namespace {

enum Axis : int { none = -1, batch, channels, height, width, image_rank };

/// The size of an axis of the input, or else 1, times a fraction.
struct Size {
  Axis axis;
  std::int64_t times = 1;
  std::int64_t over = 1;
};

Shape shape_in(const Tensor& x) { return {x.shape(), x.layout()}; }
Shape shape_in(const Symbol& x) { return x.shape(); }

template <Operand V>
V list_for(const V& x, const std::vector<Size>& sizes) {
  const Shape shape = shape_in(x);
  std::vector<V> parts;
  for (const auto [axis, times, over] : sizes) {
    const Dim dim = axis == none ? Dim(1) : shape.has_rank() ? shape[axis] : Dim();
    if (!dim.is_known()) {
      const V size = shape_of(x, {axis, axis + 1});
      parts.push_back(times == over ? size : size * times / over);
    } else if (dim.size() % over == 0) {
      parts.push_back(list_of(Dims{Dims{dim.size() / over, times}.product()}));
    } else {
      fail("axis {} of {} is not a multiple of {}", static_cast<int>(axis), shape, over);
    }
  }
  return concat(parts);
}

template <Operand V>
V regroup(const V& x, const std::vector<Size>& split, const Dims& axes,
          const std::vector<Size>& merged) {
  const Shape shape = shape_in(x);
  if (shape.has_rank() && shape.rank() != image_rank) fail("needs (N, C, H, W), but got {}", shape);
  const Layout& layout = shape.layout();
  const V plain = layout.empty() ? x : to_layout(x, "NCHW");
  const V moved = transpose(reshape_to(plain, list_for(plain, split), /*allow_zero=*/true), axes);
  const V y = reshape_to(moved, list_for(plain, merged), /*allow_zero=*/true);
  return layout.empty() ? y : to_layout(y, layout);
}

std::int64_t block_area(std::int64_t block) {
  if (block < 1) fail("the block size must be positive, but is {}", block);
  return Dims{block, block}.product();
}

/// From the channels' three factors between N and H to (N, C, H, block, W, block).
Dims spreading_axes(BlockOrder order) {
  return order == BlockOrder::block_first ? Dims{0, 3, 4, 1, 5, 2} : Dims{0, 1, 4, 2, 5, 3};
}

}  // namespace

template <Operand V>
V depth_to_space(const V& x, std::int64_t block, BlockOrder order) {
  return with_context([] { return "DepthToSpace"; },
                      [&] {
                        const Size side{none, block};
                        const Size depth{channels, 1, block_area(block)};
                        std::vector<Size> split{{batch}, side, side, depth, {height}, {width}};
                        if (order == BlockOrder::channel_first) std::swap(split[1], split[3]);
                        return regroup(x, split, spreading_axes(order),
                                       {{batch}, depth, {height, block}, {width, block}});
                      });
}

template <Operand V>
V space_to_depth(const V& x, std::int64_t block, BlockOrder order) {
  return with_context([] { return "SpaceToDepth"; },
                      [&] {
                        const Size depth{channels, block_area(block)};
                        const Size side{none, block};
                        const Size rows{height, 1, block};
                        const Size columns{width, 1, block};
                        return regroup(x, {{batch}, {channels}, rows, side, columns, side},
                                       AxisOrder(spreading_axes(order)).inverse().axes(),
                                       {{batch}, depth, rows, columns});
                      });
}

template Tensor depth_to_space(const Tensor&, std::int64_t, BlockOrder);
template Symbol depth_to_space(const Symbol&, std::int64_t, BlockOrder);
template Tensor space_to_depth(const Tensor&, std::int64_t, BlockOrder);
template Symbol space_to_depth(const Symbol&, std::int64_t, BlockOrder);

}  // namespace tarn
