#include "tarn/ops/rearrange.h"

#include <algorithm>

#include "tarn/core/axis_order.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/runtime/executor.h"
#include "tests/shape/moves.h"
#include "tests/support/expect_error.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

/// Small whole numbers, whose sums are exact in float32.
Tensor whole_numbers(Random& random, const TensorType& type) {
  std::vector<double> values(type.size());
  for (double& value : values) value = static_cast<double>(random() % 100);
  return tensor_of(type, values);
}

Tensor counting(const Dims& shape) {
  return reshape(range(0, shape.product(), 1, DType::float32), shape);
}

/// The move on a value that lies in memory in some order, with any of its sizes open until bind.
void check_move(Random& random, const Move& move, DType dtype, const ExecutorOptions& options) {
  Dims axes = AxisOrder::plain(move.from.size()).axes();
  std::ranges::shuffle(axes, random);
  const Tensor x = whole_numbers(random, {move.from, dtype});
  const Guarded memory(transpose(x, axes), options.device);
  Shape declared = memory.tensor().shape();
  if (draw(random, 0, 1) == 0) declared[0] = "open";
  if (draw(random, 0, 5) == 0) declared = Shape::of_unknown_rank();
  const Symbol stored = input("x", declared, dtype);
  const Symbol in = transpose(stored, AxisOrder(axes).inverse().axes());
  const Symbol out = move.apply(in);

  const std::vector<double> values = x.to_doubles();
  const Tensor dy = whole_numbers(random, {move.to, dtype});
  const std::vector<double> seed = dy.to_doubles();
  std::vector<double> moved;
  std::vector<double> sums(values.size());
  for (const std::int64_t source : move.sources()) {
    if (source != Move::filled) sums[source] += seed[moved.size()];
    moved.push_back(source == Move::filled ? Move::fill_value : values[source]);
  }
  const Guarded y({move.to, dtype}, options.device);
  Executor(Model({stored}, {out}), options).run_into({&memory.tensor(), 1}, {&y.tensor(), 1});
  ASSERT_TRUE(same_bits(y.tensor().to({}), tensor_of(y.tensor().type(), moved)));
  if (dtype != DType::float32 && dtype != DType::float64) return;

  // dy lies in reverse order.
  const Symbol dy_stored = input("dy", Shape::of_unknown_rank(), dtype);
  const Model backward({stored, dy_stored}, gradients({out}, {in}, {transpose(dy_stored)}));
  const Guarded reversed(transpose(dy), options.device);
  const Guarded dx(x.type(), options.device);
  Executor(backward, options)
      .run_into(std::array{memory.tensor(), reversed.tensor()}, {&dx.tensor(), 1});
  ASSERT_EQ(dx.tensor().to_doubles(), sums);
}

TARN_SUITE_ON_EVERY_TARGET(Rearrange);

TEST_P(Rearrange, MatchesIndexArithmeticBothWaysInAnyOrder) {
  for (const MoveKind& kind : move_kinds()) {
    for (const std::uint64_t seed : seeds(is_stand_in(device()) ? 25 : 60)) {
      SCOPED_TRACE(std::string(kind.name) + ", seed " + std::to_string(seed));
      Random random(seed);
      const Move move = kind.draw(random, random_shape(random));
      const DType dtype = seed % 2 == 0 ? DType::float32 : pick(random, all_dtypes);
      ASSERT_NO_FATAL_FAILURE(
          check_move(random, move, dtype, {.device = device(), .optimize = seed % 5 != 0}));
    }
  }
}

TEST_P(Rearrange, SharesLargeMovesAmongThreads) {
  Random random(3);
  for (const MoveKind& kind : move_kinds()) {
    SCOPED_TRACE(kind.name);
    const Move move = kind.draw(random, {33, 26, 25});
    check_move(random, move, DType::float64, {.device = device(), .threads = 3});
  }
}

TEST_P(Rearrange, AddsToSomePartsOfASplit) {
  const Tensor first = ones_like(counting({2, 1})).to(device());
  const Tensor last = zeros_like(counting({2, 1})).to(device());
  run_op_into(default_registry().at("Split"), SplitOptions{1, 3},
              std::array{counting({2, 3}).to(device())}, std::array{first, Tensor(), last},
              std::array{Request::add, Request::null, Request::write});
  EXPECT_THAT(first.to_doubles(), ElementsAre(1, 4));
  EXPECT_THAT(last.to_doubles(), ElementsAre(2, 5));
}

TEST_P(Rearrange, SumsTheGradientsOfHalvesInFloat32) {
  // In either half, 2048 + 1 is 2048.
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    const Tensor dx = full({3, 37}, 1024, dtype, device());
    const Tensor indices = full({3072}, -2, DType::int32, device());
    run_op_into(default_registry().at("GatherBackward"), AxisOptions{},
                std::array{full({3072, 37}, 1, dtype, device()), indices, zeros_like(dx)}, {&dx, 1},
                std::array{Request::add});
    std::vector<double> expected(3 * 37, 1024);
    std::fill_n(expected.begin() + 37, 37, 4096);
    EXPECT_EQ(dx.to_doubles(), expected);
  }
}

TEST_P(Rearrange, ReportsAnIndexOutOfRangeAndGoesOn) {
  const Symbol table = input("table", {3, 2});
  const Symbol indices = input("indices", {2}, DType::int64);
  const Symbol rows = gather(table, indices);
  for (const Symbol& output : {rows, gradients({rows}, {table})[0]}) {
    Executor executor(Model({table, indices}, {output}), {.device = device()});
    for (const std::int64_t bad : Dims{3, -4, to_end}) {
      EXPECT_THAT([&] { executor.run(counting({3, 2}), list_of(Dims{0, bad})); },
                  FailsWith("Gather", "index " + std::to_string(bad), "size 3"));
    }
    EXPECT_EQ(executor.run(counting({3, 2}), list_of(Dims{0, -3}))[0].to_doubles()[1],
              output.is(rows) ? 1 : 2);
  }
}

TEST_P(Rearrange, PadsWithAValueThatHasAGradient) {
  const Symbol x = input("x", {2});
  const Symbol value = input("value", {1});
  const Symbol y = pad(x, list_of(Dims{2, -1}), PadMode::constant, value);
  const Symbol dy = counting({3});
  const auto results =
      Executor(Model({x, value}, {y, gradients({y}, {value}, {dy})[0]}), {.device = device()})
          .run(counting({2}), full({1}, 7));
  EXPECT_THAT(results[0].to_doubles(), ElementsAre(7, 7, 0));
  EXPECT_THAT(results[1].to_doubles(), ElementsAre(1));
}

TEST(Slice, ClampsTheWidestRanges) {
  const Tensor x = counting({3});
  EXPECT_THAT(slice(x, 0, to_end, -to_end - 1, -1).to_doubles(), ElementsAre(2, 1, 0));
  EXPECT_THAT(slice(x, 0, -to_end, to_end, to_end).to_doubles(), ElementsAre(0));
  EXPECT_THAT(slice(x, 0, -1, -to_end, -to_end - 1).to_doubles(), ElementsAre(2));
  EXPECT_THAT(slice(x, 0, 1, to_end, -1).to_doubles(), ElementsAre(1, 0));
  EXPECT_EQ(slice(x, 0, 2, 1).size(), 0);
}

TEST(Pad, ShiftsAllElementsOut) {
  EXPECT_THAT(pad(counting({2}), {.before = {5}, .after = {-4}, .value = 7}).to_doubles(),
              ElementsAre(7, 7, 7));
  EXPECT_THAT(pad(counting({2}), {.before = {-3}, .after = {2}, .value = 7}).to_doubles(),
              ElementsAre(7));
}

TEST(Chunk, MakesOnlyTheLastPartSmaller) {
  const std::vector<Tensor> parts = chunk(counting({7}), 4);
  EXPECT_THAT(parts[2].to_doubles(), ElementsAre(4, 5));
  EXPECT_THAT(parts[3].to_doubles(), ElementsAre(6));
}

TEST(DepthToSpace, FollowsANamedLayout) {
  const Tensor x = counting({1, 8, 2, 3});
  const Tensor y = depth_to_space(to_layout(x, "NHWC"), 2);
  EXPECT_EQ(y.layout(), Layout("NHWC"));
  EXPECT_TRUE(same_bits(y, to_layout(depth_to_space(x, 2), "NHWC")));
}

TEST(Rearranging, NamesWhatIsWrong) {
  const Symbol x = input("x", {2, 3});
  const Symbol wide = input("wide", {max_elements});
  EXPECT_THAT([&] { transpose(x, {1, 1}); }, FailsWith("Transpose", "(1, 1)"));
  EXPECT_THAT([&] { concat({x, transpose(x)}); }, FailsWith("(2, 3) and (3, 2) along axis 0"));
  EXPECT_THAT([&] { concat({x, input("y", {2, 3}, DType::int8)}); }, FailsWith("float32 and int8"));
  EXPECT_THAT([&] { concat({wide, wide}); }, FailsWith("2^56"));
  EXPECT_THAT([&] { split(x, {4, -1}, 1); }, FailsWith("sizes (4, -1)"));
  EXPECT_THAT([&] { chunk(x, 5, 1); }, FailsWith("3 into 5 parts"));
  EXPECT_THAT([&] { chunk(x, to_end); }, FailsWith("parts"));
  EXPECT_THAT([&] { slice(x, 0, 0, 1, 0); }, FailsWith("steps (0)"));
  EXPECT_THAT([&] { slice(x, {{0, 0}, {1, 1}, {1, -1}}); }, FailsWith("axis 1 twice"));
  EXPECT_THAT([&] { slice(x, x, x); }, FailsWith("starts must be an int64"));
  EXPECT_THAT([&] { pad(x, {{1}, {1}}); }, FailsWith("needs 4 pads"));
  EXPECT_THAT([&] { pad(x, {{-2}, {-1}, {0}}); }, FailsWith("remove more"));
  EXPECT_THAT([&] { pad(x, {{-2}, {1}, {0}, PadMode::edge}); }, FailsWith("no elements"));
  EXPECT_THAT([&] { pad(x, {{to_end}, {0}, {0}}); }, FailsWith("64 bits"));
  EXPECT_THAT([&] { gather(x, x); }, FailsWith("indices must be"));
  EXPECT_THAT([&] { tile(x, {1, -1}); }, FailsWith("(1, -1)"));
  EXPECT_THAT([&] { squeeze(x, {0}); }, FailsWith("does not have size 1"));
  EXPECT_THAT([&] { unsqueeze(x, {3}); }, FailsWith("axis 3"));
  EXPECT_THAT([&] { space_to_depth(x, 2); }, FailsWith("SpaceToDepth", "(N, C, H, W)"));
  EXPECT_THAT([&] { depth_to_space(counting({1, 6, 1, 1}), 2); }, FailsWith("multiple of 4"));
}

/// The kernels that `body` needs between an input and an output that are both channels-last.
int kernels_for(const Dims& shape, const std::function<Symbol(const Symbol&)>& body) {
  const Symbol x = input("x", shape);
  Symbol y = body(transpose(x, {0, 3, 1, 2}));
  if (y.shape().rank() == 4) y = transpose(y, {0, 2, 3, 1});
  // A reader, so that a view needs no copy into the output.
  return Executor(Model({x}, {concat({y, y})})).prepare({{shape}}).kernel_count - 1;
}

TEST(ChannelsLast, MovesElementsOnlyWhereItMust) {
  const Dims image{2, 6, 4, 12};
  const auto shuffle = [](const Symbol& x) {
    return reshape(transpose(reshape(x, {0, 2, 6, 6, 4}), {0, 2, 1, 3, 4}), {0, 12, 6, 4});
  };
  const auto tokens = [](const Symbol& x) { return transpose(reshape(x, {0, 0, -1}), {0, 2, 1}); };
  EXPECT_EQ(kernels_for(image, shuffle), 1);
  EXPECT_EQ(kernels_for(image, tokens), 0);
  EXPECT_EQ(kernels_for({2, 1, 1, 12}, [](const Symbol& x) { return flatten(x); }), 0);
  EXPECT_EQ(kernels_for(image, [](const Symbol& x) { return squeeze(unsqueeze(x, {2})); }), 0);
  EXPECT_EQ(kernels_for(image, [](const Symbol& x) { return reshape_to(x, shape_of(x)); }), 0);
  EXPECT_EQ(kernels_for(image, [](const Symbol& x) { return depth_to_space(x, 2); }), 1);
  EXPECT_EQ(kernels_for(image, [](const Symbol& x) { return space_to_depth(x, 2); }), 1);
  const auto one_of_each = [](const Symbol& x) {
    const Symbol halves = concat(chunk(x, 2, 1), 3);
    return tile(gather(pad(slice(halves, 2, 1, 3), {{1}, {1}, {3}}), {1, 0}, 1), {1, 2, 1, 1});
  };
  EXPECT_EQ(kernels_for(image, one_of_each), 6);
}

}  // namespace
}  // namespace tarn::test
