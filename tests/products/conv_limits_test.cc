// Vast sizes and options on tensors that are tiny or empty.

#include <gmock/gmock.h>

#include "tarn/ops/conv_transpose.h"
#include "tarn/ops/rearrange.h"
#include "tarn/runtime/executor.h"
#include "tests/products/products_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(VastConv);

TEST_P(VastConv, OfNoChannelsGivesItsBias) {
  constexpr std::int64_t side = 1 << 18;
  for (const DType dtype : floating_dtypes) {
    const Tensor x = Tensor::zeros({1, 0, side, side, side + 1}, dtype, device());
    const Tensor weights = Tensor::zeros({2, 0, side, side, side}, dtype, device());
    const Tensor bias = tensor_of({{2}, dtype}, {3, 5}).to(device());
    EXPECT_THAT(conv(x, weights, bias).to_doubles(), testing::ElementsAre(3, 3, 5, 5));
  }
}

TEST_P(VastConv, OfNoFiltersHasNoGradient) {
  constexpr std::int64_t side = 1 << 20;
  const auto zeros = [](const Dims& shape) { return Tensor::zeros(TensorType{shape}, device()); };
  const ConvOptions options{.pad_begin = {side - 1, side - 1}, .pad_end = {0, 0}};
  EXPECT_THAT(call_op("ConvBackwardInput", options, zeros({1, 0, 1, 2}), zeros({1, 1, 1, 2}),
                      zeros({0, 1, side, side}))
                  .to_doubles(),
              testing::ElementsAre(0, 0));
}

TEST(ConvLimits, WinogradMayStrideFarThroughPadding) {
  // The first plane of outputs sees only padding, and the second only the input.
  constexpr std::int64_t far = std::int64_t{1} << 42;
  const ConvOptions options{.stride = {far, 1, 1}, .pad_begin = {far, 0, 0}, .pad_end = {0, 0, 0}};
  const Tensor y = conv(full({1, 16, 1, 130, 6}, 1), full({16, 16, 1, 3, 3}, 1), options);
  EXPECT_THAT(slice(y, 2, 0, 1).to_doubles(), testing::Each(0));
  EXPECT_THAT(slice(y, 2, 1, 2).to_doubles(), testing::Each(testing::DoubleNear(144, 2e-3)));
}

/// Prepares `y` alone, and takes no memory for its input.
void prepare_alone(const Symbol& x, const Symbol& y) {
  Executor(Model({x}, {y})).prepare({x.type().concrete()});
}

TEST(ConvLimits, AVastRowOrStrideFailsAtOnce) {
  const Symbol x = input("x", {1, 1, 2, 2});
  const Tensor weights = full({1, 1, 1, 1}, 1);
  EXPECT_THAT([&] { prepare_alone(x, conv(x, weights, {.pad = {0, 1 << 23}})); },
              FailsWith("padded row", "2^24"));
  EXPECT_THAT([&] { prepare_alone(x, conv_transpose(x, weights, {.stride = {1, 1 << 21}})); },
              FailsWith("stride", "2^20"));
}

TEST(ConvLimits, TablesCountAgainstTheMemoryLimit) {
  const Symbol x = input("x", {1, 1, 2, 2});
  const Symbol y = conv_transpose(x, full({1, 1, 1, 1}, 1), {.stride = {1000, 1000}});
  const MemoryLimit limit(20 << 20);
  EXPECT_THAT([&] { prepare_alone(x, y); }, FailsWith("out of memory", "strides"));
}

}  // namespace
}  // namespace tarn::test
