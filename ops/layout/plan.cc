#include "ops/layout/plan.h"

#include <algorithm>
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

}  // namespace

Pieces pieces_of(const Conversion& conversion) {
  const Dims& shape = conversion.logical_shape;
  const std::string letters = to_string(Layout::channels_first(shape.size() - 2));
  // After each axis: what comes from the source, the same in the destination alone, and the tails.
  Pieces moved{{}};
  Pieces filled{{.route = Route::zeros()}};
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
  std::ranges::move(tails, std::back_inserter(moved));
  return moved;
}

}  // namespace tarn::layout
