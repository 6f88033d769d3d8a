// Convolution's gradients on channels-last tensors, and depthwise convolution.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/products/products_oracle.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(ConvBackward);

std::array<Tensor, 3> operands_of(const Bilinear& problem, Random& random,
                                  DType dtype = DType::float32) {
  const auto& [x, weights, y] = problem.shapes;
  return {small_integers(random, x, dtype), small_integers(random, weights, dtype),
          small_integers(random, y, dtype)};
}

/// Sums of small integers are exact in any order, unless Winograd's transforms divide them.
void expect_sums(const Tensor& actual, const Tensor& expected, const Bilinear& problem) {
  const Dims& weights = problem.shapes[right_operand];
  const bool may_use_winograd = weights.size() > 3 && weights.back() == 3 && weights[1] >= 8;
  const std::vector<double> got = actual.to_doubles(), wanted = expected.to_doubles();
  ASSERT_EQ(actual.shape(), expected.shape());
  double largest = 0, error = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    largest = std::max(largest, std::abs(wanted[i]));
    if (const double off = std::abs(got[i] - wanted[i]); std::isnan(off) || off > error)
      error = off;
  }
  EXPECT_LE(error, may_use_winograd ? 1e-4 * largest : 0);
}

/// Runs each pass eagerly, between guards.
void expect_channels_last(const Bilinear& problem, Device device, Random& random,
                          DType dtype = DType::float32) {
  const auto& shapes = problem.shapes;
  SCOPED_TRACE(fmt::format("{} {} {} {}", dtype, shapes[0], shapes[1], shapes[2]));
  const AxisOrder order = AxisOrder::channels_last(shapes[0].size());
  auto options = std::any_cast<ConvOptions>(problem.attributes);
  options.layout = order.layout();
  const auto arranged = [&](Place place, const Tensor& tensor) {
    return place == right_operand ? tensor : transpose(tensor, order.axes());
  };
  const std::array tensors = operands_of(problem, random, dtype);
  const auto sums = evaluate(problem, tensors);
  const Guarded x(arranged(left_operand, tensors[left_operand]), device);
  const Guarded weights(tensors[right_operand], device);
  const Guarded dy(arranged(product, tensors[product]), device);
  for (const Place pass : {product, left_operand, right_operand}) {
    SCOPED_TRACE(problem.ops[pass]);
    Tensor expected = arranged(pass, tensor_of({shapes[pass], dtype}, sums[pass]));
    const Guarded output(expected.type(), device);
    const Request request = pick(random, std::array{Request::write, Request::add});
    if (request == Request::add) {
      const Tensor before = small_integers(random, expected.shape(), dtype);
      output.tensor().copy_from(before);
      expected = expected + before;
    }
    const std::array<Tensor, 3> inputs{dy, x, weights};
    run_op_into(default_registry().at(problem.ops[pass]), options,
                std::span(inputs).subspan(pass == product ? 1 : 0), {&output.tensor(), 1},
                {&request, 1});
    expect_sums(output, expected, problem);
  }
}

ConvOptions windows(std::int64_t stride, std::int64_t groups = 1, std::int64_t dilation = 1) {
  return {.stride = {stride, stride},
          .dilation = {dilation, dilation},
          .convention = PoolConvention::same_upper,
          .groups = groups};
}

/// Of several tiles, chunks and splits, for each method.
std::vector<Bilinear> large_problems() {
  constexpr std::int64_t far = std::int64_t{1} << 44;
  return {conv_problem({5, 16, 15, 16}, {17, 16, 3, 3}, windows(1)),
          conv_problem({1, 130, 11, 12}, {18, 130, 3, 3}, windows(1)),
          conv_problem({1, 32, 12, 11}, {2 * 70, 16, 3, 3}, windows(1, 2)),
          conv_problem({1, 128, 7, 11}, {20, 128, 3, 3}, windows(1)),
          conv_problem({1, 20, 7, 11}, {128, 20, 3, 3}, windows(1)),
          conv_problem({3, 70, 7, 8}, {20, 70, 3, 3}, windows(2)),
          conv_problem({3, 128, 5, 4}, {132, 128, 1, 1}, windows(2)),
          conv_problem({3, 1, 30, 29}, {16, 1, 3, 3}, windows(1)),
          conv_problem({2, 3, 3, 600}, {8, 3, 2, 7}, windows(2)),
          conv_problem({2, 5, 20, 20}, {4, 5, 3, 3}, windows(1, 1, 15)),
          conv_problem({1, 512, 2, 3}, {512, 1, 2, 2},
                       {.stride = {1, far},
                        .dilation = {1, far},
                        .pad_begin = {0, far},
                        .pad_end = {0, 0},
                        .groups = 512}),
          conv_problem({3, 24, 30, 29}, {24, 1, 3, 3}, windows(1, 24))};
}

/// With the kernels and channel counts that have code of their own, and some that have none.
Bilinear random_depthwise(Random& random) {
  const std::int64_t channels = pick(random, std::array{2, 7, 16, 19, 32, 37});
  ConvOptions options{
      .convention = pick(random, std::array{PoolConvention::valid, PoolConvention::full}),
      .groups = channels};
  Dims x{draw(random, 1, 2), channels};
  Dims weights{channels * pick(random, std::array{1, 1, 1, 1, 2, 3}), 1};
  const std::int64_t rank = draw(random, 1, 3);
  for (std::int64_t axis = 1; axis <= rank; ++axis) {
    weights.push_back(axis < rank ? draw(random, 1, 3) : pick(random, std::array{3, 3, 4, 5, 7}));
    options.stride.push_back(pick(random, std::array{1, 1, 2, 2, 3}));
    options.dilation.push_back(pick(random, std::array{1, 1, 1, 2}));
    options.pad_begin.push_back(draw(random, 0, 3));
    options.pad_end.push_back(draw(random, -1, 3));
    const std::int64_t extent = (weights.back() - 1) * options.dilation.back() + 1;
    const std::int64_t least = extent - options.pad_begin.back() - options.pad_end.back();
    x.push_back(std::max<std::int64_t>(least, 1) + draw(random, 0, axis < rank ? 2 : 17));
  }
  return conv_problem(x, weights, options);
}

TEST_P(ConvBackward, RandomChannelsLastProblemsMatchTheOracle) {
  for (const std::uint64_t seed : seeds(device().is_cpu() ? 150 : 20)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Bilinear problem = random_conv(random);
    expect_channels_last(problem, device(), random,
                         seed % 5 == 0 ? DType::float64 : DType::float32);
  }
}

TEST_P(ConvBackward, RandomDepthwiseProblemsMatchTheOracle) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in is too slow";
  for (const std::uint64_t seed : seeds(120)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    expect_channels_last(random_depthwise(random), device(), random);
  }
}

TEST_P(ConvBackward, LargeProblemsMatchTheOracle) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in is too slow";
  Random random(1);
  for (const Bilinear& problem : large_problems()) expect_channels_last(problem, device(), random);
}

/// The gradients of x and the weights, where x also reaches the loss through a skip connection.
Model with_skip_connection(const Bilinear& problem, DType dtype = DType::float32) {
  const Symbol x = input("x", problem.shapes[left_operand], dtype);
  const Symbol weights = input("weights", problem.shapes[right_operand], dtype);
  const Symbol dy = input("dy", problem.shapes[product], dtype);
  const Symbol y = conv(x, weights, std::any_cast<ConvOptions>(problem.attributes));
  return {{x, weights, dy}, gradients({y, x}, {x, weights}, {dy, x})};
}

// Unlike guarded tensors, an executor's are aligned, as cuDNN needs them. The sums fit a float16.
TEST_P(ConvBackward, AnExecutorAddsUpTheGradientsOfOneValue) {
  Random random(2);
  for (const DType dtype : {DType::float32, DType::float16}) {
    for (const Bilinear& problem : {conv_problem({2, 4, 7, 7}, {8, 4, 3, 3}, windows(2)),
                                    conv_problem({2, 4, 6, 6}, {4, 4, 3, 3}, windows(1)),
                                    conv_problem({2, 16, 5, 6}, {16, 1, 3, 3}, windows(2, 16))}) {
      const std::array tensors = operands_of(problem, random, dtype);
      const auto sums = evaluate(problem, tensors);
      const auto results = Executor(with_skip_connection(problem, dtype), {.device = device()})
                               .run(tensors[0], tensors[1], tensors[2]);
      expect_sums(results[0], tensor_of(tensors[0].type(), sums[0]) + tensors[0], problem);
      expect_sums(results[1], tensor_of(tensors[1].type(), sums[1]), problem);
    }
  }
}

TEST_P(ConvBackward, TheWeightGradientNormalisesItsInputAgain) {
  Random random(4);
  const auto vector = [&] { return Symbol(random_tensor(random, {{4}})); };
  const Symbol x = input("x", {2, 4, 5, 5}), weights = input("weights", {4, 4, 2, 2});
  const Symbol y = conv(relu(batch_norm_training(conv(x, weights), vector(), vector())), weights);
  const Model model({x, weights}, gradients({y}, {weights}, {y}));
  const std::array inputs{random_tensor(random, x.type().concrete()),
                          random_tensor(random, weights.type().concrete())};
  Executor executor(model, {.device = device(), .profile = true});
  EXPECT_THAT(executor.run(inputs)[0].to_doubles(),
              testing::Pointwise(testing::DoubleNear(1e-3),
                                 Executor(model, {.optimize = false}).run(inputs)[0].to_doubles()));
  EXPECT_EQ(std::ranges::count(executor.profile(), "NormApply", &ProfileEntry::op), 2);
}

TEST_P(ConvBackward, EveryThreadCountGivesTheSameBits) {
  if (!device().is_cpu()) GTEST_SKIP() << "a GPU has no thread count";
  Random random(3);
  for (const Bilinear& problem : large_problems()) {
    const Model model = with_skip_connection(problem);
    std::vector<Tensor> inputs;
    for (const Dims& shape : problem.shapes) inputs.push_back(random_tensor(random, {shape}));
    EXPECT_TRUE(std::ranges::equal(Executor(model, {.threads = 1}).run(inputs),
                                   Executor(model, {.threads = 3}).run(inputs), same_bits));
  }
}

}  // namespace
}  // namespace tarn::test
