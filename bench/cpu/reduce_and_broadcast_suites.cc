#include <fmt/format.h>

#include <utility>

#include "bench/cpu/dice.h"
#include "bench/cpu/suites.h"

namespace tarn::bench {
namespace {

using NamedOperations = std::vector<std::pair<std::string, Operation>>;

NamedOperations named_reductions() {
  const Dims matrix{4096, 1024};
  const Dims points{1'000'000, 3};
  return {{"rows", Reduce{"sum", matrix, {1}}},
          {"columns", Reduce{"sum", matrix, {0}}},
          {"all", Reduce{"sum", matrix, {0, 1}}},
          {"row maxima", Reduce{"max", matrix, {1}}},
          {"row norms", Reduce{"l2", matrix, {1}}},
          {"channels first", Reduce{"sum", {32, 64, 28, 28}, {0, 2, 3}}},
          {"channels last", Reduce{"sum", {32, 28, 28, 64}, {0, 1, 2}}},
          {"three columns", Reduce{"sum", points, {0}}},
          {"short rows", Reduce{"sum", points, {1}}},
          {"interleaved", Reduce{"sum", {16, 32, 16, 32, 16}, {1, 3}}},
          {"tiny", Reduce{"sum", {64, 10}, {1}}}};
}

NamedOperations named_broadcasts() {
  const Dims images{32, 64, 28, 28};
  return {{"same shape", Broadcast{"add", images, images}},
          {"bias", Broadcast{"add", images, {1, 64, 1, 1}}},
          {"outer", Broadcast{"add", {2048, 1}, {1, 1024}}},
          {"short rows", Broadcast{"add", {1'000'000, 3}, {3}}},
          {"interleaved", Broadcast{"add", {16, 1, 32, 1, 16}, {1, 16, 1, 16, 1}}},
          {"tiny", Broadcast{"add", {64, 10}, {10}}}};
}

/// Half of the shapes of two or more axes end in a size from 1 to 7.
Dims draw_shape(Dice& dice) {
  const int rank = static_cast<int>(dice.between(1, 6));
  const bool short_rows = rank > 1 && dice.one_in(2);
  std::int64_t left = dice.size_between(1'000, 4'000'000);
  Dims shape = Dims::filled(rank, 1);
  for (int axis = rank - 1; axis > 0; --axis) {
    const auto even_share = static_cast<std::int64_t>(std::pow(left, 1.0 / (axis + 1)));
    shape[axis] = short_rows && axis == rank - 1
                      ? dice.between(1, 7)
                      : dice.size_between(even_share / 4 + 1, even_share * 4);
    left = std::max<std::int64_t>(left / shape[axis], 1);
  }
  shape[0] = left;
  return shape;
}

Operation draw_reduction(Dice& dice) {
  Reduce reduction{dice.one_of({"sum", "sum", "mean", "max", "l2"}), draw_shape(dice)};
  while (reduction.axes.empty()) {
    for (int axis = 0; axis < reduction.shape.size(); ++axis) {
      if (dice.one_in(2)) reduction.axes.push_back(axis);
    }
  }
  return reduction;
}

Operation draw_broadcast(Dice& dice) {
  const Dims shape = draw_shape(dice);
  Broadcast broadcast{dice.one_of({"add", "add", "mul", "mul", "sub", "div", "maximum"}), shape,
                      shape};
  const bool both_stretch = dice.one_in(3);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (dice.one_in(2)) {
      broadcast.rhs[axis] = 1;
    } else if (both_stretch && dice.one_in(2)) {
      broadcast.lhs[axis] = 1;
    }
  }
  if (dice.one_in(4)) std::swap(broadcast.lhs, broadcast.rhs);
  return broadcast;
}

NamedOperations drawn(Operation (&draw)(Dice&), std::uint64_t seed, int count) {
  Dice dice(seed);
  NamedOperations operations;
  for (int i = 1; i <= count; ++i) operations.emplace_back(fmt::format("#{}", i), draw(dice));
  return operations;
}

std::vector<Problem> forward_and_backward(const NamedOperations& operations) {
  std::vector<Problem> problems;
  for (const auto& [name, operation] : operations) {
    problems.push_back({name, {operation, Pass::forward}});
    problems.push_back({name, {operation, Pass::backward}});
  }
  return problems;
}

}  // namespace

std::vector<Suite> reduce_and_broadcast_suites(std::uint64_t seed, int count) {
  return {{"reduce", forward_and_backward(named_reductions())},
          {"reduce-drawn", forward_and_backward(drawn(draw_reduction, seed, count))},
          {"broadcast", forward_and_backward(named_broadcasts())},
          {"broadcast-drawn", forward_and_backward(drawn(draw_broadcast, seed + 1, count))}};
}

}  // namespace tarn::bench
