#include "tests/shape/moves.h"

#include <algorithm>

#include "tarn/core/axis_order.h"
#include "tarn/ops/rearrange.h"

namespace tarn::test {
namespace {

using Positions = std::vector<std::int64_t>;

std::int64_t number_of(const Dims& place, const Dims& shape) {
  std::int64_t number = 0;
  for (int axis = 0; axis < shape.size(); ++axis) number = number * shape[axis] + place[axis];
  return number;
}

int random_axis(Random& random, const Dims& shape) {
  return static_cast<int>(draw(random, 0, shape.size() - 1));
}

Dims shuffled_axes(Random& random, int rank) {
  Dims axes = AxisOrder::plain(rank).axes();
  std::ranges::shuffle(axes, random);
  return axes;
}

/// The position that each one of the result reads, for every axis on its own.
struct AxisMaps {
  explicit AxisMaps(const Dims& shape) : from(shape) {
    for (const std::int64_t size : shape) {
      Positions& positions = maps.emplace_back();
      for (std::int64_t i = 0; i < size; ++i) positions.push_back(i);
    }
  }

  Move move(std::function<Symbol(const Symbol&)> apply) const {
    Dims to;
    for (const Positions& positions : maps) to.push_back(std::ssize(positions));
    return {from, to, std::move(apply), [*this](Dims place) {
              for (int axis = 0; axis < from.size(); ++axis) {
                place[axis] = maps[axis][place[axis]];
                if (place[axis] == Move::filled) return Move::filled;
              }
              return number_of(place, from);
            }};
  }

  Dims from;
  std::vector<Positions> maps;
};

Move transposing(Random& random, const Dims& from) {
  const AxisOrder order(shuffled_axes(random, from.size()));
  return {from, order.arrange(from), [=](const Symbol& x) { return transpose(x, order.axes()); },
          [=, back = order.inverse()](Dims place) { return number_of(back.arrange(place), from); }};
}

/// Splits, merges and adds axes.
Move reshaping(Random& random, const Dims& from) {
  Dims to;
  for (std::int64_t size : from) {
    if (!to.empty() && draw(random, 0, 2) == 0) {
      to.back() *= size;
      continue;
    }
    const std::int64_t factor = draw(random, 1, 4);
    if (size % factor == 0) to.push_back(factor);
    to.push_back(size % factor == 0 ? size / factor : size);
  }
  return {from, to,
          [=](const Symbol& x) {
            return squeeze(unsqueeze(reshape_to(x, list_of(to), true), {1, -1}), {-1, 1});
          },
          [=](Dims place) { return number_of(place, to); }};
}

/// Cuts an axis into parts, and joins any of them in any order.
Move splitting(Random& random, const Dims& from) {
  const int axis = random_axis(random, from);
  Positions cuts{0, draw(random, 0, from[axis]), draw(random, 0, from[axis]), from[axis]};
  std::ranges::sort(cuts);
  const Positions sizes{cuts[1], cuts[2] - cuts[1], cuts[3] - cuts[2]};
  AxisMaps maps(from);
  maps.maps[axis].clear();
  Positions picked(draw(random, 1, 4));
  for (std::int64_t& part : picked) {
    part = draw(random, 0, 2);
    for (auto i = cuts[part]; i < cuts[part + 1]; ++i) maps.maps[axis].push_back(i);
  }
  return maps.move([=](const Symbol& x) {
    const std::vector<Symbol> parts = split(x, sizes, axis - from.size());
    std::vector<Symbol> joined;
    for (const std::int64_t part : picked) joined.push_back(parts[part]);
    return concat(joined, axis);
  });
}

Move slicing(Random& random, const Dims& from) {
  SliceRanges ranges;
  AxisMaps maps(from);
  for (const std::int64_t axis :
       shuffled_axes(random, from.size()).slice(0, 1 + random_axis(random, from))) {
    const std::int64_t size = from[static_cast<int>(axis)];
    const std::int64_t step = pick(random, Positions{1, 1, 2, 3, -1, -2});
    std::int64_t start = draw(random, 0, size / 3);
    std::int64_t end = draw(random, size - size / 3, size + 2);
    maps.maps[axis].clear();
    for (auto i = start; i < std::min(end, size); i += std::abs(step)) {
      maps.maps[axis].push_back(step > 0 ? i : size - 1 - i);
    }
    ranges.axes.push_back(axis - draw(random, 0, 1) * from.size());
    ranges.starts.push_back(step > 0 ? start : -1 - start);
    ranges.ends.push_back(step > 0 ? end : -1 - end);
    ranges.steps.push_back(step);
  }
  return maps.move([=](const Symbol& x) { return slice(x, ranges); });
}

std::int64_t padded_position(std::int64_t at, std::int64_t size, PadMode mode) {
  while (at < 0 || at >= size) {
    if (mode == PadMode::constant) return Move::filled;
    if (mode == PadMode::edge || size == 1) return at < 0 ? 0 : size - 1;
    if (mode == PadMode::wrap) at += at < 0 ? size : -size;
    if (mode == PadMode::reflect) at = at < 0 ? -at : 2 * (size - 1) - at;
  }
  return at;
}

Move padding(Random& random, const Dims& from) {
  Margins margins{.value = Move::fill_value};
  if (from.product() > 0) margins.mode = static_cast<PadMode>(draw(random, 0, 3));
  AxisMaps maps(from);
  const int count = std::min(1 + random_axis(random, from), 3);
  for (const std::int64_t axis : shuffled_axes(random, from.size()).slice(0, count)) {
    const std::int64_t size = from[static_cast<int>(axis)];
    const std::int64_t most = count == 1 ? 40 : 3;
    const std::int64_t before = draw(random, -(size / 3), most);
    const std::int64_t after = draw(random, -(size / 3), most);
    const std::int64_t first = std::max<std::int64_t>(-before, 0);
    const std::int64_t kept = size - first + std::min<std::int64_t>(after, 0);
    maps.maps[axis].clear();
    for (auto i = -before; i < size + after; ++i) {
      const std::int64_t at = padded_position(i - first, kept, margins.mode);
      maps.maps[axis].push_back(at == Move::filled ? at : first + at);
    }
    margins.axes.push_back(axis);
    margins.before.push_back(before);
    margins.after.push_back(after);
  }
  return maps.move([=](const Symbol& x) { return pad(x, margins); });
}

Move tiling(Random& random, const Dims& from) {
  Dims repeats;
  AxisMaps maps(from);
  for (Positions& positions : maps.maps) {
    repeats.push_back(pick(random, Positions{1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 0}));
    const Positions once = std::exchange(positions, {});
    for (int i = 0; i < repeats.back(); ++i)
      positions.insert(positions.end(), once.begin(), once.end());
  }
  return maps.move([=](const Symbol& x) { return tile(x, repeats); });
}

Move gathering(Random& random, const Dims& from) {
  const int axis = random_axis(random, from);
  const std::int64_t size = from[axis];
  const Dims shape =
      size == 0 ? Dims{0}
                : pick(random, std::vector<Dims>{{}, {5}, {2, 3}, {from.product() < 40 ? 700 : 1}});
  std::vector<double> indices(shape.product());
  for (double& index : indices) index = static_cast<double>(draw(random, -size, size - 1));
  const Tensor list = tensor_of({shape, draw(random, 0, 1) ? DType::int64 : DType::int32}, indices);
  Dims to = from.slice(0, axis);
  for (const std::int64_t each : shape) to.push_back(each);
  for (const std::int64_t each : from.slice(axis + 1, from.size())) to.push_back(each);
  return {from, to, [=](const Symbol& x) { return gather(x, list, axis); },
          [=](Dims place) {
            const int end = axis + shape.size();
            Dims read = place.slice(0, axis);
            read.push_back(
                (std::int64_t(indices[number_of(place.slice(axis, end), shape)]) + size) % size);
            for (const std::int64_t each : place.slice(end, place.size())) read.push_back(each);
            return number_of(read, from);
          }};
}

Move blocking(Random& random, const Dims&) {
  const std::int64_t side = draw(random, 1, 3);
  const auto order = static_cast<BlockOrder>(draw(random, 0, 1));
  const Dims cells{draw(random, 1, 2), draw(random, 1, 5), draw(random, 1, 3), draw(random, 1, 12)};
  const Dims deep{cells[0], cells[1] * side * side, cells[2], cells[3]};
  const Dims wide{cells[0], cells[1], cells[2] * side, cells[3] * side};
  const Move spread{deep, wide, [=](const Symbol& x) { return depth_to_space(x, side, order); },
                    [=](Dims at) {
                      const std::int64_t within = at[2] % side * side + at[3] % side;
                      const std::int64_t channel = order == BlockOrder::block_first
                                                       ? within * cells[1] + at[1]
                                                       : at[1] * side * side + within;
                      return number_of({at[0], channel, at[2] / side, at[3] / side}, deep);
                    }};
  if (draw(random, 0, 1) == 0) return spread;
  Positions back(deep.product());
  std::int64_t next = 0;
  for (const std::int64_t source : spread.sources()) back[source] = next++;
  return {wide, deep, [=](const Symbol& x) { return space_to_depth(x, side, order); },
          [=](Dims place) { return back[number_of(place, deep)]; }};
}

}  // namespace

std::vector<std::int64_t> Move::sources() const {
  Positions all(to.product());
  Dims place = Dims::filled(to.size(), 0);
  for (std::int64_t& each : all) {
    each = source(place);
    for (int axis = to.size() - 1; axis >= 0 && ++place[axis] == to[axis]; --axis) place[axis] = 0;
  }
  return all;
}

Dims random_shape(Random& random) {
  Dims shape;
  const std::int64_t rank = draw(random, 1, 4);
  for (int axis = 0; axis < rank; ++axis) shape.push_back(draw(random, 1, rank == 2 ? 20 : 4));
  if (draw(random, 0, 1) == 0) shape[random_axis(random, shape)] = draw(random, 8, 70);
  if (draw(random, 0, 19) == 0) shape[random_axis(random, shape)] = 0;
  return shape;
}

std::span<const MoveKind> move_kinds() {
  static constexpr MoveKind kinds[]{
      {"transpose", transposing}, {"reshape", reshaping}, {"split and concat", splitting},
      {"slice", slicing},         {"pad", padding},       {"tile", tiling},
      {"gather", gathering},      {"blocks", blocking}};
  return kinds;
}

}  // namespace tarn::test
