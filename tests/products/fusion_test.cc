// What Conv and MatMul take in on the CPU. The reference is the same graph in float64, as written.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/fail.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/products/products_oracle.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// Makes the same layers for any element type.
class Layers {
 public:
  explicit Layers(DType dtype) : dtype_(dtype) {}

  Symbol fixed(const Dims& shape) { return cast(random_tensor(random_, {shape}), dtype_); }
  Symbol per_channel(const Symbol& x) { return fixed({x.shape()[1].size(), 1, 1}); }
  Symbol normalised(const Symbol& x) {
    const Symbol scaled = x * per_channel(x);
    return scaled + per_channel(x);
  }
  Symbol conv(const Symbol& x, std::int64_t filters, std::int64_t side, std::int64_t groups = 1) {
    const Symbol weights = fixed({filters, x.shape()[1].size() / groups, side, side});
    return tarn::conv(x, weights, fixed({filters}),
                      {.pad = {side / 2, side / 2}, .groups = groups});
  }

 private:
  DType dtype_;
  Random random_{1};
};

using Network = std::function<Symbol(Layers&, const Symbol&)>;

void expect_close(const std::vector<double>& actual, const std::vector<double>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  std::size_t at = 0;
  while (at < actual.size() && std::abs(actual[at] - expected[at]) <= 1e-5 * largest) ++at;
  ASSERT_EQ(at, actual.size()) << actual[at] << " should be " << expected[at];
}

/// Checks the result, and gives the kernels that ran, apart from moves between layouts.
std::vector<std::string> kernels_of(const Dims& shape, const Network& network) {
  const auto model = [&](DType dtype) {
    Layers layers(dtype);
    const Symbol x = input("x", shape, dtype);
    return Model({x}, {network(layers, x)});
  };
  Random random(2);
  const Tensor x = random_tensor(random, {shape});
  const Tensor expected = Executor(model(DType::float64), {.threads = 1, .optimize = false})
                              .run(cast(x, DType::float64))[0];
  const Model single = model(DType::float32);
  Executor executor(single, {.threads = 1, .profile = true});
  const Tensor actual = executor.run(x)[0];
  expect_close(actual.to_doubles(), expected.to_doubles());
  for (const int threads : {2, 5}) {
    EXPECT_TRUE(same_bits(Executor(single, {.threads = threads}).run(x)[0], actual)) << threads;
  }
  std::vector<std::string> kernels;
  for (const ProfileEntry& entry : executor.profile()) {
    if (entry.op != "Transpose") kernels.push_back(entry.op + ": " + entry.kernel);
  }
  return kernels;
}

const auto fused = HasSubstr("Fused");

class Fusion : public OnEveryTarget {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") GTEST_SKIP() << "these are the CPU's rules";
    OnEveryTarget::SetUp();
  }
};
INSTANTIATE_TEST_SUITE_P(, Fusion, testing::ValuesIn(all_targets()), target_test_name);

TEST_P(Fusion, EachAlgorithmMatchesTheOracleWithAndWithoutOptimisation) {
  const auto options = [](int rank, std::int64_t stride, std::int64_t pad_begin,
                          std::int64_t pad_end) {
    return ConvOptions{.stride = Dims::filled(rank, stride),
                       .dilation = Dims::filled(rank, 1),
                       .pad_begin = Dims::filled(rank, pad_begin),
                       .pad_end = Dims::filled(rank, pad_end)};
  };
  const std::pair<Bilinear, const char*> cases[] = {
      {conv_problem({2, 19, 15, 18}, {21, 19, 3, 3}, options(2, 1, 1, 1)), "Winograd 4x4"},
      {conv_problem({1, 16, 21, 22}, {70, 16, 3, 3}, options(2, 1, 2, -1)), "Winograd 4x4"},
      {conv_problem({12, 40, 2, 5}, {33, 40, 3, 3}, options(2, 1, 1, 1)), "Winograd 2x2"},
      {conv_problem({1, 16, 3, 11, 12}, {16, 16, 2, 3, 3}, options(3, 1, 1, 0)), "Winograd 4x4"},
      {conv_problem({5, 20, 9, 8}, {35, 20, 3, 3}, options(2, 2, 1, 1)), "direct"},
      {conv_problem({2, 3, 8, 600}, {9, 3, 3, 3}, options(2, 2, 0, 0)), "direct"},
      {conv_problem({2, 9, 500}, {17, 9, 5}, options(1, 1, 2, 2)), "direct"}};
  Random random(3);
  for (const auto& [problem, algorithm] : cases) {
    SCOPED_TRACE(to_string(problem.shapes[left_operand]));
    std::array<Tensor, 3> tensors;
    for (std::size_t i = 0; i < 3; ++i) tensors[i] = random_tensor(random, {problem.shapes[i]});
    const std::vector<double> expected = evaluate(problem, tensors)[product];
    const Symbol x = input("x", problem.shapes[left_operand]);
    const Model model(
        {x}, {conv(x, tensors[right_operand], std::any_cast<ConvOptions>(problem.attributes))});
    for (const bool optimize : {true, false}) {
      Executor executor(model, {.optimize = optimize, .profile = true});
      expect_close(executor.run(tensors[left_operand])[0].to_doubles(), expected);
      if (optimize) {
        EXPECT_THAT(executor.profile(),
                    Contains(testing::Field(&ProfileEntry::kernel, HasSubstr(algorithm))));
      }
    }
  }
}

TEST_P(Fusion, ConvTakesInPadScaleShiftResidualAndActivation) {
  for (const auto& [side, groups] : {std::pair(1, 1), {3, 1}, {3, 2}, {3, 20}}) {
    const Network block = [=](Layers& layers, const Symbol& x) {
      const Symbol wider = pad(x, {.before = {1, 0}, .after = {2, 1}, .axes = {2, 3}});
      const Symbol skip = tanh(layers.conv(wider, 20, side, groups));
      const Symbol h = clip(layers.normalised(layers.conv(skip, 20, side, groups)), -1, 2);
      return layers.conv(relu(layers.conv(h, 20, side, groups) + skip), 20, 1);
    };
    EXPECT_THAT(kernels_of({2, 20, 11, 13}, block), ElementsAre(fused, fused, fused, fused));
  }
}

TEST_P(Fusion, AResidualMayBeTheConvolutionsOwnInput) {
  const Network network = [](Layers& layers, const Symbol& x) {
    const Symbol h = layers.conv(x, 16, 1);
    return layers.conv(layers.conv(h, 16, 3) + h, 8, 1);
  };
  EXPECT_THAT(kernels_of({1, 4, 30, 30}, network), ElementsAre(fused, fused, fused));
}

TEST_P(Fusion, AConvolutionOfHalvesIsPackedOnceAndTakesInRelu) {
  Layers layers(DType::float16);
  const Symbol x = input("x", {2, 5, 6, 7}, DType::float16);
  const Model model({x}, {relu(layers.conv(x, 9, 3))});
  Random random(5);
  const Tensor given = random_tensor(random, x.type().concrete());
  Executor executor(model, {.profile = true});
  EXPECT_EQ(executor.run(given)[0].to_doubles(),
            Executor(model, {.optimize = false}).run(given)[0].to_doubles());
  for (const ProfileEntry& entry : executor.profile()) {
    EXPECT_THAT(entry.op, testing::AnyOf("FusedConv", "Cast", "Transpose"));
  }
}

TEST_P(Fusion, AClampKeepsNaN) {
  const Symbol x = input("x", {7, 1});
  const Tensor nan = full({7, 1}, std::numeric_limits<double>::quiet_NaN());
  const Tensor y = Executor(Model({x}, {relu(matmul(x, full({1, 35}, 1)))})).run(nan)[0];
  EXPECT_THAT(y.to_doubles(), testing::Each(testing::IsNan()));
}

PoolOptions random_pool(Random& random) {
  using enum PoolConvention;
  PoolOptions options{
      .type = pick(random, std::array{PoolType::max, PoolType::max, PoolType::avg, PoolType::lp}),
      .convention = pick(random, std::array{valid, ceil}),
      .count_include_pad = draw(random, 0, 1) == 0};
  for (int axis = 0; axis < 2; ++axis) {
    options.kernel.push_back(draw(random, 1, 4));
    options.stride.push_back(draw(random, 1, 3));
    options.pad_begin.push_back(draw(random, 0, options.kernel.back() - 1));
    options.pad_end.push_back(draw(random, 0, options.kernel.back() - 1));
  }
  return options;
}

TEST_P(Fusion, PoolingRunsOnBandsOfTheConvolution) {
  for (const std::uint64_t seed : seeds(24)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const PoolOptions options = random_pool(random);
    const std::int64_t channels = pick(random, std::array{3, 16});
    const std::int64_t filters = pick(random, std::array{17, 80});
    // The wide ones have several bands for each thread.
    const Dims shape{draw(random, 1, 2), channels, draw(random, 17, 24), seed % 4 == 0 ? 90 : 16};
    const Network network = [&](Layers& layers, const Symbol& x) {
      return pool(relu(layers.conv(x, filters, 3)), options);
    };
    EXPECT_THAT(kernels_of(shape, network), ElementsAre(HasSubstr("with pooling")));
  }
}

TEST_P(Fusion, ADepthwiseConvolutionReadsBandsOfTheOneAhead) {
  for (const std::int64_t stride : {1, 2}) {
    const Network network = [=](Layers& layers, const Symbol& x) {
      const Symbol expanded = clip(layers.conv(x, 44, 1), 0, 6);
      const Symbol weights = layers.fixed({44, 1, 3, 5});
      const ConvOptions options{.stride = {stride, stride}, .pad = {1, 2}, .groups = 44};
      return hard_swish(conv(expanded, weights, layers.fixed({44}), options));
    };
    EXPECT_THAT(kernels_of({2, 4, 31, 50}, network), ElementsAre(HasSubstr("with depthwise")));
  }
}

// The convolution's result is too large to be worth folding, but its pooled one is not.
TEST_P(Fusion, AFusedConvolutionOfFixedValuesIsFolded) {
  const Network network = [](Layers& layers, const Symbol& x) {
    const Symbol large = layers.conv(layers.fixed({1, 1, 32, 32}), 24, 3);
    return x + pool(large, {.kernel = {4, 4}, .stride = {4, 4}});
  };
  EXPECT_THAT(kernels_of({1, 24, 8, 8}, network), ElementsAre(HasSubstr("Add")));
}

TEST_P(Fusion, OnlyAMeanMovesAheadOfAPointwiseConvolution) {
  const auto kernels = [](const PoolOptions& options) {
    return kernels_of({2, 6, 9, 9}, [&](Layers& layers, const Symbol& x) {
      return pool(layers.conv(x, 5, 1), options);
    });
  };
  PoolOptions options{.type = PoolType::avg, .kernel = {2, 2}, .stride = {2, 2}, .pad = {1, 1}};
  EXPECT_THAT(kernels(options), ElementsAre(fused, HasSubstr("Pooling")));
  options.count_include_pad = false;
  EXPECT_THAT(kernels(options), ElementsAre(HasSubstr("Pooling"), fused));
  options.type = PoolType::max;
  EXPECT_THAT(kernels(options), ElementsAre(fused, HasSubstr("Pooling")));
}

TEST_P(Fusion, ConvolutionsWriteAConcatInPlaceAndPoolIt) {
  const auto joined = [](Layers& layers, const Symbol& x) {
    return concat(
        {relu(layers.conv(x, 5, 1)), sigmoid(layers.conv(x, 19, 3)), layers.conv(x, 16, 3, 16)}, 1);
  };
  const Dims shape{2, 16, 17, 18};
  EXPECT_THAT(kernels_of(shape, joined), ElementsAre(fused, fused, fused));
  // As a model's output, the result cannot take over the memory of what was written so far.
  const Network last = [&](Layers& layers, const Symbol& x) {
    return transpose(joined(layers, x), {0, 2, 3, 1});
  };
  EXPECT_THAT(kernels_of(shape, last), ElementsAre(fused, fused, fused));
  const Network pooled = [&](Layers& layers, const Symbol& x) {
    return pool(joined(layers, x), {.kernel = {3, 3}, .stride = {2, 2}});
  };
  EXPECT_THAT(kernels_of(shape, pooled), ElementsAre(fused, fused, fused));
}

TEST_P(Fusion, APointwiseConvolutionNormalisesAndJoinsItsInputAsItLoads) {
  const auto dense_block = [](Layers& layers, const Symbol& x) {
    std::vector features{layers.conv(x, 11, 3), layers.conv(x, 8, 1)};
    for (int layer = 0; layer < 2; ++layer) {
      features.push_back(layers.conv(relu(layers.normalised(concat(features, 1))), 20, 1));
    }
    return features.back();
  };
  const Dims shape{2, 3, 12, 11};
  EXPECT_THAT(kernels_of(shape, dense_block), ElementsAre(fused, fused, fused, fused));
  const Network transition = [&](Layers& layers, const Symbol& x) {
    return pool(dense_block(layers, x),
                {.type = PoolType::avg, .kernel = {2, 2}, .stride = {2, 2}});
  };
  EXPECT_THAT(kernels_of(shape, transition).back(), fused);
}

TEST_P(Fusion, MatMulTakesInBiasResidualAndActivation) {
  // A depth of several blocks must add a residual that is also its output just once.
  const Network network = [](Layers& layers, const Symbol& x) {
    const Symbol skip = relu(matmul(x, layers.fixed({9, 21})));
    const Symbol weights = layers.fixed({1100, 21});
    const Symbol h = gelu(linear(skip, weights, layers.fixed({1100})));
    const Symbol sum = matmul(h, layers.fixed({1100, 21})) + skip;
    return linear(sum, layers.fixed({1, 21}));
  };
  for (const Dims& shape : {Dims{9}, Dims{2, 9}, Dims{3, 37, 9}}) {
    EXPECT_THAT(kernels_of(shape, network), ElementsAre(fused, fused, fused, HasSubstr("MatMul")));
  }
}

TEST_P(Fusion, MatMulReadsATransposedOperandWhereItLies) {
  const Symbol x = input("x", {3, 5, 7});
  const Model model({x}, {matmul(x, transpose(x, {0, 2, 1}))});
  Random random(4);
  const Tensor given = random_tensor(random, {{3, 5, 7}});
  Executor executor(model);
  EXPECT_EQ(executor.prepare({given.type()}).kernel_count, 1);
  expect_close(executor.run(given)[0].to_doubles(),
               matmul(given, transpose(given, {0, 2, 1})).to_doubles());
}

TEST_P(Fusion, TheGradientsOfMatMulFollowTransposedOperands) {
  const Network network = [](Layers& layers, const Symbol& x) {
    const Symbol turned = transpose(x, {0, 2, 1});
    const Symbol y = matmul(turned, sin(turned), {.transpose_b = true});
    return gradients({y}, {x}, {layers.fixed({3, 7, 7})})[0];
  };
  EXPECT_THAT(kernels_of({3, 5, 7}, network), Contains(HasSubstr("MatMulBackward")).Times(2));
}

TEST(Gemm, ScalesBothTermsAndSkipsCIfBetaIsZero) {
  const Tensor a = tensor_of({{2, 1}}, {1, 2}), b = tensor_of({{2, 2}}, {1, 2, 3, 4});
  const Tensor c = tensor_of({{2}}, {1, std::numeric_limits<double>::infinity()});
  EXPECT_THAT(gemm(a, b, c, {.alpha = 2, .beta = 0, .transpose_a = true}).to_doubles(),
              ElementsAre(14, 20));
  EXPECT_EQ(gemm(a, b, c, {.beta = 3, .transpose_a = true, .transpose_b = true}).to_doubles()[0],
            8);
}

}  // namespace
}  // namespace tarn::test
