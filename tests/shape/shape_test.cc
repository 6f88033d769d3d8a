#include "tarn/ops/shape.h"

#include "tarn/ops/broadcast.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

Tensor list(const Dims& values) { return list_of(values); }

TEST(Reshape, SharesTheTensorsMemory) {
  const Tensor x = Tensor::zeros({2, 3, 4}, DType::int16).with_layout("NWC");
  const Tensor y = reshape(x, {0, -1, 2});
  EXPECT_EQ(y.type(), (TensorType{{2, 6, 2}, DType::int16}));
  EXPECT_EQ(y.raw_data(), x.raw_data());
  EXPECT_EQ(flatten(x, -1).shape(), (Dims{6, 4}));
  EXPECT_EQ(flatten(x, 0).shape(), (Dims{1, 24}));
  EXPECT_EQ(reshape_like(y, x).type(), x.type());
}

TEST(Reshape, TakesScalarsAndEmptyTensors) {
  EXPECT_EQ(reshape(Tensor::zeros({1, 1}, DType::float32), {}).rank(), 0);
  const Tensor empty = Tensor::zeros({3, 0}, DType::float32);
  EXPECT_EQ(reshape_to(empty, list({0, 7}), /*allow_zero=*/true).shape(), (Dims{0, 7}));
  EXPECT_EQ(reshape(empty, {-1, 5}).shape(), (Dims{0, 5}));
  EXPECT_THAT([&] { reshape(empty, {-1, 0}); }, FailsWith("cannot give (3, 0) the shape (-1, 0)"));
}

TEST(Reshape, InfersAroundUnknownSizes) {
  const Symbol x = input("x", {"batch", 4, 6});
  EXPECT_EQ(reshape(x, {0, -1}).shape(), (Shape{"batch", 24}));
  EXPECT_EQ(reshape(x, {-1, 24}).shape(), (Shape{"batch", 24}));
  EXPECT_EQ(reshape(x, {-1, 12}).shape(), (Shape{Dim(), 12}));
  EXPECT_EQ(reshape(x, {-1, 48}).shape(), (Shape{Dim(), 48}));
  EXPECT_EQ(flatten(x).shape(), (Shape{"batch", 24}));
  EXPECT_EQ(reshape_to(x, input("s", {2}, DType::int64)).shape(), (Shape{Dim(), Dim()}));
  EXPECT_FALSE(reshape_to(x, input("s", {Dim()}, DType::int64)).shape().has_rank());
}

TEST(Reshape, NamesWhatIsWrong) {
  const Symbol x = input("x", {2, 3});
  EXPECT_THAT([&] { reshape(x, {4, -1}); }, FailsWith("Reshape", "(2, 3)", "(4, -1)"));
  EXPECT_THAT([&] { reshape(x, {5}); }, FailsWith("cannot give"));
  EXPECT_THAT([&] { reshape(x, {-1, -1}); }, FailsWith("more than one -1"));
  EXPECT_THAT([&] { reshape(x, {-2, -3}); }, FailsWith("below -1"));
  EXPECT_THAT([&] { reshape(x, {2, 3, 0}); }, FailsWith("keeps axis 2"));
  EXPECT_THAT([&] { reshape(x, {1LL << 40, 1LL << 40}); }, FailsWith("too many elements"));
  EXPECT_THAT([&] { reshape_to(x, x); }, FailsWith("int64 vector"));
  EXPECT_THAT([&] { reshape_like(x, input("y", {7})); }, FailsWith("cannot give"));
  EXPECT_THAT([&] { flatten(x, 3); }, FailsWith("axis 3"));
}

Symbol size_at(const Symbol& x, std::int64_t axis) {
  return unsqueeze(gather(shape_of(x), Tensor::scalar(axis)), {0});
}

TEST(ShapeArithmetic, KeepsWhatIsKnownBeforeBind) {
  const Symbol x = input("x", {"batch", 8, "height", 5});
  const Symbol pooled = resize(x, {1, 2});
  const auto to = [](const Symbol& value, const std::vector<Symbol>& sizes) {
    return reshape_to(value, concat(sizes)).shape();
  };
  EXPECT_EQ(to(pooled, {size_at(pooled, 0), list({-1})}), (Shape{"batch", 16}));
  EXPECT_EQ(to(pooled, {size_at(x, 0), list({-1})}), (Shape{"batch", 16}));
  EXPECT_EQ(to(pooled, {size_at(x, 2), list({-1})}), (Shape{Dim(), Dim()}));
  EXPECT_EQ(to(pooled, {list({4}), size_at(x, 0) * 2, list({2})}), (Shape{4, Dim(), 2}));
  EXPECT_EQ(to(x, {size_at(x, 0), list({2}), size_at(x, 1) / 2, shape_of(x, {2})}),
            (Shape{"batch", 2, 4, "height", 5}));
  const Symbol image = input("image", {"batch", 8, "height", "width"});
  EXPECT_EQ(reshape_to(image, concat<Symbol>(
                                  {shape_of(image, {0, 1}), list({2, 4}), shape_of(image, {2})}))
                .shape(),
            (Shape{"batch", 2, 4, Dim(), Dim()}));
  const Symbol narrow = slice(cast(shape_of(x), DType::int32), 0, 0, 2);
  EXPECT_EQ(to(x, {cast(narrow, DType::int64), list({-1})}), (Shape{"batch", 8, Dim()}));
  EXPECT_EQ(slice(x, list({0}), size_at(x, 1) / 2, list({1})).shape(),
            (Shape{"batch", 4, "height", 5}));
  EXPECT_EQ(slice(x, list({0}), size_at(x, 0), list({1})).shape(),
            (Shape{"batch", Dim(), "height", 5}));
  EXPECT_EQ(pad(x, {{1}, {1}, {3}}).shape(), (Shape{"batch", 8, "height", 7}));
  EXPECT_EQ(concat({x, x}, 1).shape(), (Shape{"batch", 16, "height", 5}));
  EXPECT_EQ(depth_to_space(x, 2).shape(), (Shape{"batch", 2, Dim(), 10}));
  EXPECT_EQ(squeeze(pooled, input("axes", {1}, DType::int64)).shape().rank(), 3);
}

TEST(ShapeArithmetic, LetsSizesOfOneNameDiffer) {
  const Symbol x = input("x", {"?", 6});
  const Symbol rows = input("rows", {"?"});
  const Symbol y = reshape_to(x, concat({shape_of(rows), Symbol(list({-1}))}));
  const Symbol ones = full(shape_of(y, {1}), 1);
  EXPECT_EQ(
      Executor(Model({x, rows}, {ones})).run(std::vector{full({2, 6}, 0), full({3}, 0)})[0].size(),
      4);
}

TEST(ShapeArithmetic, FoldsAtBind) {
  const Symbol x = input("x", {Dim(), Dim(), Dim()});
  const Symbol rows = reshape_to(x, concat({size_at(x, 0) * size_at(x, 1), size_at(x, 2)}));
  const Symbol positions = range(Tensor::scalar<std::int64_t>(0), element_count(x), size_at(x, 2));
  Executor executor(Model({x}, {rows + unsqueeze(cast(positions, DType::float32), {1})}));
  EXPECT_EQ(executor.prepare({{{2, 3, 4}}}).kernel_count, 1);
  EXPECT_THAT(executor.run(full({2, 1, 2}, 1))[0].to_doubles(), ElementsAre(1, 1, 3, 3));
}

TEST(Fill, NeverReadsItsInputWhenCalledAgain) {
  for (int call = 0; call < 2; ++call)
    EXPECT_THAT(ones_like(list({5, 6})).to_doubles(), ElementsAre(1, 1));
}

TEST(Range, CountsExactly) {
  EXPECT_THAT(range(10, 3, -3, DType::int16).to_doubles(), ElementsAre(10, 7, 4));
  EXPECT_THAT(range(1, 2, 0.25, DType::float16).to_doubles(), ElementsAre(1, 1.25, 1.5, 1.75));
  EXPECT_THAT(range(-to_end, to_end, to_end - 1).to_vector<std::int64_t>(),
              ElementsAre(-to_end, -1, to_end - 2));
  EXPECT_EQ(range(to_end - 2, to_end).size(), 2);
  EXPECT_EQ(range(3, 1).size(), 0);
  EXPECT_THAT([] { range(0, 1, 0); }, FailsWith("Range", "step"));
  EXPECT_THAT([] { range(0, 1e30, 1, DType::float32); }, FailsWith("cannot count"));
}

TARN_SUITE_ON_EVERY_TARGET(Views);

TEST_P(Views, HaveSizesOnTheirDevice) {
  const Tensor x = full({2, 3, 4}, 0, DType::int8, device());
  EXPECT_THAT(shape_of(x, {-2}).to_doubles(), ElementsAre(3, 4));
  EXPECT_EQ(shape_of(x, {2, 1}).size(), 0);
  EXPECT_THAT(element_count(x).to_doubles(), ElementsAre(24));
  EXPECT_EQ(element_count(x).device(), device());
}

TEST_P(Views, FollowAShapeThatIsAnInputBothWays) {
  const Symbol x = input("x", {Dim(), Dim()});
  const Symbol shape = input("shape", {Dim()}, DType::int64);
  const Symbol dy = input("dy", Shape::of_unknown_rank());
  const Symbol y = identity(reshape_to(flatten(x, 0), shape));
  Executor executor(Model({x, shape, dy}, {y, gradients({y}, {x}, {dy})[0]}), {.device = device()});

  Random random(1);
  const Tensor values = random_tensor(random, {{4, 6}});
  for (const Dims& target : {Dims{3, 8}, Dims{8, 3}, Dims{2, 2, 6}}) {
    const Tensor seed = random_tensor(random, {target});
    const auto results = executor.run(values, list(target), seed);
    EXPECT_TRUE(same_bits(results[0], values.viewed_as({target})));
    EXPECT_TRUE(same_bits(results[1], seed.viewed_as(values.type())));
  }
}

}  // namespace
}  // namespace tarn::test
