#include <gmock/gmock.h>

#include <cmath>

#include "tarn/graph/training.h"
#include "tarn/tarn.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(Dropout);

Tensor key_of(std::int64_t seed, std::int64_t step) {
  return Tensor::from<std::int64_t>({2}, {seed, step});
}

double share_of(const Tensor& truths) { return mean(cast(truths, DType::float64)).to_doubles()[0]; }

TEST_P(Dropout, DropsTheSameElementsInEveryTypeAndScalesTheRest) {
  Random random(1);
  const Tensor kept = random_dropout(full({3, 67}, 1.0F), key_of(1, 2), {.ratio = 0.75});
  EXPECT_THAT(kept.to_doubles(),
              testing::AllOf(testing::Each(testing::AnyOf(0, 4)), testing::Contains(4)));
  for (const DType dtype : floating_dtypes) {
    const Tensor values = random_tensor(random, {{3, 67}, dtype});
    const Guarded x(values, device()), y(values.type(), device());
    for (const Request request : {Request::write, Request::add}) {
      run_op_into(default_registry().at("RandomDropout"), RandomDropoutOptions{.ratio = 0.75},
                  std::array{x.tensor(), key_of(1, 2).to(device())}, std::array{y.tensor()},
                  std::array{request});
    }
    EXPECT_EQ(y.tensor().to_doubles(), (values * cast(kept, dtype) * 2).to_doubles());
  }
}

TEST(DropoutMasks, HaveTheirRatioAndAreUnrelated) {
  constexpr std::int64_t count = 1 << 18;
  const double five_deviations = 2.5 / std::sqrt(count);
  const Tensor ones = full({count}, 1.0F);
  const auto mask = [&](const Tensor& key, RandomDropoutOptions options) {
    return equal(random_dropout(ones, key, options), 0);
  };
  for (const double ratio : {0.1, 0.5, 0.9})
    EXPECT_NEAR(share_of(mask(key_of(0, 0), {ratio})), ratio, five_deviations);
  EXPECT_EQ(share_of(mask(key_of(0, 0), {0})), 0);
  EXPECT_EQ(share_of(mask(key_of(0, 0), {1})), 1);

  const Tensor first = mask(key_of(0, 0), {});
  std::vector<Tensor> others{mask(key_of(1, 0), {}), mask(key_of(0, 1), {}),
                             mask(key_of(0, 0), {.stream = 1})};
  for (const std::int64_t lag : {1, 2, 64, 4096}) {
    others.push_back(gather(first, mod(range(lag, lag + count), count)));
  }
  for (const Tensor& other : others)
    EXPECT_NEAR(share_of(equal(first, other)), 0.5, five_deviations);
}

TEST_P(Dropout, TrainsWithOneMaskForwardBackwardAndInAnyLayout) {
  const Symbol image = input("image", {2, 37, 31, 11});
  const Symbol key = input("key", {2}, DType::int64);
  const Symbol y = transpose(dropout(dropout(transpose(image, {0, 3, 1, 2}))), {0, 2, 3, 1});
  const Tensor ones = full({2, 37, 31, 11}, 1.0F);
  EXPECT_TRUE(same_bits(Executor(Model({image}, {y})).run(ones)[0], ones));

  const Symbol trained = in_training({y}, {.random_key = key}).outputs[0];
  const Model model({image, key}, {trained, gradients({trained}, {image}, {image})[0]});
  const Tensor expected =
      Executor(model, {.threads = 1, .optimize = false}).run(ones, key_of(5, 6))[0];
  EXPECT_NEAR(share_of(equal(expected, 4)), 0.25, 0.02);
  Executor executor(model, {.device = device(), .threads = 3, .profile = true});
  for (const Tensor& result : executor.run(ones, key_of(5, 6)))
    EXPECT_TRUE(same_bits(result, expected));
  EXPECT_EQ(executor.profile().size(), 4);
}

TEST(DropoutInference, NamesWhatIsWrong) {
  const Symbol x = input("x", {3});
  EXPECT_THAT([&] { dropout(x, 1.5); }, FailsWith("ratio", "1.5"));
  EXPECT_THAT([&] { random_dropout(x, x); }, FailsWith("key", "int64 (2)"));
  EXPECT_THAT([&] { in_training({dropout(x)}, {}); }, FailsWith("Dropout", "random key"));
}

}  // namespace
}  // namespace tarn::test
