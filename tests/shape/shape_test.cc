#include "tarn/ops/shape.h"

#include "tarn/ops/gradients.h"
#include "tarn/runtime/executor.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

Tensor list(const std::vector<std::int64_t>& values) {
  return Tensor::from({std::ssize(values)}, values);
}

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

TARN_SUITE_ON_EVERY_TARGET(Views);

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
    const auto results = executor.run(values, list({target.begin(), target.end()}), seed);
    EXPECT_TRUE(same_bits(results[0], values.viewed_as({target})));
    EXPECT_TRUE(same_bits(results[1], seed.viewed_as(values.type())));
  }
}

}  // namespace
}  // namespace tarn::test
