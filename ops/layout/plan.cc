#include "ops/layout/plan.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tarn::layout {
namespace {

/// Where one side puts the positions along one logical axis, in bytes.
struct Spacing {
  std::int64_t block = 1;
  std::int64_t block_stride = 0;
  std::int64_t lane_stride = 0;

  std::int64_t offset(std::int64_t position) const {
    return position / block * block_stride + position % block * lane_stride;
  }
};

Spacing spacing_of(const Layout& layout, const Conversion& conversion, char letter) {
  const Dims shape = layout.memory_shape(conversion.logical_shape);
  Spacing spacing{.block = layout.block_of(letter)};
  auto stride = static_cast<std::int64_t>(size_of(conversion.dtype));
  for (int i = layout.rank() - 1; i >= 0; --i) {
    if (layout[i].letter == letter) {
      (layout[i].block > 0 ? spacing.lane_stride : spacing.block_stride) = stride;
    }
    stride *= shape[i];
  }
  return spacing;
}

/// A box in the making, with its axes in any order.
struct Piece {
  std::int64_t from_offset = 0;
  std::int64_t to_offset = 0;
  std::vector<Extent> axes{};
};
using Pieces = std::vector<Piece>;

/// Cuts one logical axis into pieces over which both sides have constant strides.
class AxisCutter {
 public:
  AxisCutter(const Spacing& from, const Spacing& to)
      : from_(from), to_(to), period_(std::lcm(from.block, to.block)) {}

  /// The pattern of block ends repeats, so one period's pieces serve all whole periods.
  Pieces cut(std::int64_t size) const {
    Pieces pieces;
    const std::int64_t periods = size / period_;
    if (periods > 0) cut_range(0, period_, periods, pieces);
    cut_range(periods * period_, size, 1, pieces);
    return pieces;
  }

  /// Positions within one period, repeated `periods` times.
  void cut_range(std::int64_t begin, std::int64_t end, std::int64_t periods, Pieces& pieces) const {
    const auto [small, large] = std::minmax(from_.block, to_.block);
    while (begin < end) {
      const std::int64_t room = std::min(end - begin, large - begin % large);
      const std::int64_t length = std::min(room, small - begin % small);
      const std::int64_t runs = length == small ? room / small : 1;
      pieces.push_back({from_.offset(begin),
                        to_.offset(begin),
                        {extent(begin, length, 1), extent(begin, runs, length),
                         extent(begin, periods, period_)}});
      begin += runs * length;
    }
  }

 private:
  Extent extent(std::int64_t begin, std::int64_t count, std::int64_t step) const {
    if (count == 1) return {};
    return {count, from_.offset(begin + step) - from_.offset(begin),
            to_.offset(begin + step) - to_.offset(begin)};
  }

  Spacing from_;
  Spacing to_;
  std::int64_t period_;
};

Pieces product(const Pieces& left, const Pieces& right) {
  Pieces pieces;
  for (const Piece& a : left) {
    for (const Piece& b : right) {
      Piece& both = pieces.emplace_back(
          Piece{a.from_offset + b.from_offset, a.to_offset + b.to_offset, a.axes});
      both.axes.insert(both.axes.end(), b.axes.begin(), b.axes.end());
    }
  }
  return pieces;
}

/// The axes in the destination's order, innermost first, joined where both sides allow it.
std::vector<Extent> collapsed(std::vector<Extent> axes, std::int64_t element_bytes) {
  std::ranges::sort(axes, {}, &Extent::to_stride);
  std::vector<Extent> joined{{element_bytes, 1, 1}};
  for (const Extent& axis : axes) {
    if (axis.size == 1) continue;
    Extent& last = joined.back();
    if (axis.from_stride == last.size * last.from_stride &&
        axis.to_stride == last.size * last.to_stride) {
      last.size *= axis.size;
    } else {
      joined.push_back(axis);
    }
  }
  return joined;
}

/// Near-square tiles, so that both sides are touched in long runs. Cuts are at powers of two, and
/// so at whole vectors.
void cut_into_tiles(Box& box, std::int64_t tile_bytes) {
  std::int64_t room = tile_bytes;
  const auto take = [&](TileAxis axis, std::int64_t most) {
    const std::int64_t size = box.axes[axis].size;
    box.tile_size[axis] =
        static_cast<int>(size <= most ? size : std::bit_floor<std::uint64_t>(most));
    room /= box.tile_size[axis];
  };
  take(cell, room);
  const std::int64_t side = std::int64_t{1} << (std::bit_width<std::uint64_t>(room) / 2);
  take(across, std::max(side, room / box.axes[down].size));
  take(down, room);
  take(deep, room);
  for (int axis = 0; axis < box.rank; ++axis) {
    const std::int64_t step = axis < tile_rank ? box.tile_size[axis] : 1;
    box.tiles[axis] = ceil_div(box.axes[axis].size, step);
    box.tile_count *= box.tiles[axis];
  }
}

Box make_box(const Piece& piece, DType dtype, bool is_tail) {
  std::vector<Extent> axes = collapsed(piece.axes, static_cast<std::int64_t>(size_of(dtype)));
  if (std::ssize(axes) > down) {
    const auto nearest =
        std::ranges::min_element(axes.begin() + down, axes.end(), {}, &Extent::from_stride);
    std::rotate(axes.begin() + down, nearest, nearest + 1);
  }
  Box box;
  box.from_offset = piece.from_offset;
  box.to_offset = piece.to_offset;
  box.rank = std::max<int>(static_cast<int>(axes.size()), tile_rank);
  box.is_tail = is_tail;
  std::ranges::copy(axes, box.axes);
  return box;
}

}  // namespace

std::vector<Box> plan_boxes(const Conversion& conversion, std::int64_t tile_bytes) {
  const Dims& shape = conversion.logical_shape;
  const std::string letters = to_string(Layout::channels_first(shape.size() - 2));
  // After each axis: what comes from the source, the same in the destination alone, and the tails.
  Pieces moved{{}};
  Pieces filled{{}};
  Pieces tails;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const char letter = letters.data()[axis];
    const Spacing to = spacing_of(conversion.to, conversion, letter);
    const std::int64_t padded = round_up(shape[axis], to.block);
    const AxisCutter in_place(to, to);
    Pieces tail;
    in_place.cut_range(shape[axis], padded, 1, tail);

    tails = product(tails, in_place.cut(padded));
    std::ranges::move(product(filled, tail), std::back_inserter(tails));
    filled = product(filled, in_place.cut(shape[axis]));
    moved = product(
        moved, AxisCutter(spacing_of(conversion.from, conversion, letter), to).cut(shape[axis]));
  }

  std::vector<Box> boxes;
  for (const Piece& piece : moved) boxes.push_back(make_box(piece, conversion.dtype, false));
  for (const Piece& piece : tails) boxes.push_back(make_box(piece, conversion.dtype, true));
  for (Box& box : boxes) cut_into_tiles(box, tile_bytes);
  return boxes;
}

}  // namespace tarn::layout
