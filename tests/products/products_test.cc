#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "core/fail.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/matmul.h"
#include "tarn/runtime/executor.h"
#include "tests/products/products_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

/// Problems of several tiles in each direction.
std::vector<Bilinear> large_convs() {
  const ConvOptions padded{
      .stride = {1, 1}, .dilation = {1, 1}, .convention = PoolConvention::same_upper};
  const ConvOptions strided{
      .stride = {2, 2}, .dilation = {1, 1}, .convention = PoolConvention::same_upper};
  const ConvOptions long_kernel{
      .stride = {1}, .dilation = {1}, .convention = PoolConvention::same_lower, .groups = 2};
  return {conv_problem({2, 30, 17, 16}, {5, 30, 3, 3}, padded),
          conv_problem({1, 4, 17, 16}, {130, 4, 1, 1}, padded),
          conv_problem({2, 8, 34, 32}, {16, 8, 3, 3}, strided),
          conv_problem({1, 4, 300}, {2, 2, 270}, long_kernel)};
}

std::vector<Bilinear> large_matmuls() {
  return {matmul_problem({131, 17}, {17, 245}),
          matmul_problem({5, 270}, {270, 250}),
          matmul_problem({66, 40}, {3, 40, 70}),
          matmul_problem({7, 1030}, {1030, 40}, {true, true}),
          matmul_problem({2, 50}, {50, 608}),
          matmul_problem({2, 300}, {300, 70}, {.transpose_b = true})};
}

class Products : public OnEveryTarget {
 protected:
  /// Runs the three passes, with nothing to excuse a difference but the one rounding to a half.
  static void expect_exact(const Bilinear& problem, DType dtype, Random& random) {
    const auto& shapes = problem.shapes;
    SCOPED_TRACE(fmt::format("{} {} {} {}", dtype, shapes[0], shapes[1], shapes[2]));
    const std::array tensors{small_integers(random, shapes[0], dtype),
                             small_integers(random, shapes[1], dtype),
                             small_integers(random, shapes[2], dtype)};
    const auto expected = evaluate(problem, tensors);
    for (const Place pass : {product, left_operand, right_operand}) {
      std::vector inputs{tensors[left_operand], tensors[right_operand]};
      if (pass != product) inputs.insert(inputs.begin(), tensors[product]);
      std::vector<double> sums = expected[pass];
      if (problem.ops[pass] == "Conv" && draw(random, 0, 1) == 0) {
        add_bias(inputs.emplace_back(small_integers(random, {shapes[product][1]}, dtype)),
                 shapes[product], sums);
      }
      expect_pass(problem, pass, inputs, sums, random);
    }
  }

 private:
  static void add_bias(const Tensor& bias, const Dims& y, std::vector<double>& sums) {
    const std::vector<double> values = bias.to_doubles();
    const auto cells = static_cast<std::size_t>(y.slice(2, y.size()).product());
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += values[i / cells % values.size()];
  }

  static void expect_pass(const Bilinear& problem, Place pass, std::vector<Tensor> inputs,
                          std::vector<double> sums, Random& random) {
    const TensorType type{problem.shapes[pass], inputs[0].dtype()};
    const Request request = pick(random, std::array{Request::write, Request::add});
    const Guarded guarded_output(type, device());
    if (request == Request::add) {
      const Tensor before = small_integers(random, type.shape, type.dtype);
      guarded_output.tensor().copy_from(before);
      std::ranges::transform(sums, before.to_doubles(), sums.begin(), std::plus());
    }
    // cuDNN only gets aligned tensors, so half of the runs have those.
    const bool is_aligned = draw(random, 0, 1) == 0;
    const Tensor output = is_aligned ? guarded_output.tensor().clone() : guarded_output.tensor();
    std::vector<std::unique_ptr<Guarded>> guards;
    for (Tensor& input : inputs) {
      input = is_aligned
                  ? input.to(device())
                  : guards.emplace_back(std::make_unique<Guarded>(input, device()))->tensor();
    }
    run_op_into(default_registry().at(problem.ops[pass]), problem.attributes, inputs, {&output, 1},
                {&request, 1});
    expect_rounded(output, sums, problem.ops[pass]);
  }

  static void expect_rounded(const Tensor& output, const std::vector<double>& sums,
                             const std::string& op) {
    // A GPU's libraries may round a half before they add the bias or the old value, at most 6.
    const bool may_round_twice = !device().is_cpu() && is_half(output.dtype());
    const int digits = output.dtype() == DType::bfloat16 ? 8 : 11;
    const std::vector<double> actual = output.to_doubles();
    const std::vector<double> expected = tensor_of(output.type(), sums).to_doubles();
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const double most = std::abs(sums[i]) + 6;
      const bool may_differ = may_round_twice && most > std::ldexp(1, digits);
      ASSERT_NEAR(actual[i], expected[i], may_differ ? std::ldexp(most, 2 - digits) : 0)
          << op << " at " << i;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Products, testing::ValuesIn(all_targets()), target_test_name);

/// The product and both gradients, from inputs whose ranks are unknown until bind.
Model both_ways(const Bilinear& problem, DType dtype) {
  const Shape any = Shape::of_unknown_rank();
  const std::vector inputs{input("left", any, dtype), input("right", any, dtype),
                           input("dy", any, dtype)};
  const Symbol y = make_node(default_registry().at(problem.ops[product]), problem.attributes,
                             {inputs[0], inputs[1]});
  std::vector<Symbol> outputs = gradients({y}, {inputs[0], inputs[1]}, {inputs[2]});
  outputs.push_back(y);
  return {inputs, outputs};
}

std::vector<Tensor> random_tensors(Random& random, std::span<const Dims> shapes, DType dtype) {
  std::vector<Tensor> tensors;
  for (const Dims& shape : shapes) tensors.push_back(random_tensor(random, {shape, dtype}));
  return tensors;
}

TEST_P(Products, RandomConvolutionsMatchTheOracle) {
  for (const std::uint64_t seed : seeds(device().is_cpu() ? 300 : 80)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Bilinear problem = random_conv(random);
    expect_exact(problem, pick(random, floating_dtypes), random);
  }
}

TEST_P(Products, RandomMatrixProductsMatchTheOracle) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in has no cuBLAS";
  for (const std::uint64_t seed : seeds(300)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Bilinear problem = random_matmul(random);
    expect_exact(problem, pick(random, floating_dtypes), random);
  }
}

TEST_P(Products, LargeProblemsMatchTheOracle) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in has no cuBLAS";
  Random random(1);
  for (const auto& problems : {large_convs(), large_matmuls()}) {
    for (const Bilinear& problem : problems) {
      for (const DType dtype : {DType::float32, DType::float16})
        expect_exact(problem, dtype, random);
    }
  }
}

TEST_P(Products, Float32KeepsAllItsDigits) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in has no cuBLAS";
  constexpr std::int64_t size = 64;
  std::vector<double> diagonal(size * size);
  for (std::size_t i = 0; i < diagonal.size(); i += size + 1) diagonal[i] = 1;
  Random random(2);
  const Tensor x = random_tensor(random, {{1, size, size}}).to(device());
  EXPECT_TRUE(same_bits(matmul(x, tensor_of({{size, size}}, diagonal).to(device())), x));
  EXPECT_TRUE(same_bits(conv(x, tensor_of({{size, size, 1}}, diagonal).to(device())), x));
}

// On a GPU, the third run is a replay of a recorded graph.
TEST_P(Products, EveryExecutorAndThreadCountGivesTheSameBits) {
  if (is_stand_in(device())) GTEST_SKIP() << "the stand-in has no cuBLAS";
  Random random(3);
  for (const Bilinear& problem : {large_convs()[0], large_convs()[2], large_matmuls()[2]}) {
    const Model model = both_ways(problem, DType::float32);
    const auto inputs = random_tensors(random, problem.shapes, DType::float32);
    const auto expected = Executor(model, {.device = device(), .threads = 1}).run(inputs);
    const auto repeat = [&](int threads) {
      Executor executor(model, {.device = device(), .threads = threads});
      for (int run = 0; run < 3; ++run) {
        EXPECT_TRUE(std::ranges::equal(executor.run(inputs), expected, same_bits)) << threads;
      }
    };
    const std::jthread two(repeat, 2), three(repeat, 3);
  }
}

/// The last input is the gradient of the last output, and the other outputs are the gradients of
/// the other inputs.
void expect_finite_differences(const Model& model, const std::vector<Tensor>& inputs,
                               Random& random) {
  Executor executor(model, {.threads = 1});
  const std::vector<double> dy = inputs.back().to_doubles();
  const auto loss = [&] {
    const std::vector<double> y = executor.run(inputs).back().to_doubles();
    return std::inner_product(y.begin(), y.end(), dy.begin(), 0.0);
  };
  const std::vector<Tensor> analytic = executor.run(inputs);
  for (std::size_t i = 0; i + 1 < inputs.size(); ++i) {
    for (int probe = 0; probe < 4 && inputs[i].size() > 0; ++probe) {
      constexpr double step = 1e-3;
      const std::int64_t at = draw(random, 0, inputs[i].size() - 1);
      const double before = loss();
      inputs[i].data<double>()[at] += step;
      EXPECT_NEAR(analytic[i].data<double>()[at], (loss() - before) / step, 1e-8);
      inputs[i].data<double>()[at] -= step;
    }
  }
}

TEST(ProductGradients, PassFiniteDifferencesWithUnknownRanks) {
  for (const std::uint64_t seed : seeds(60)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Bilinear problem = seed % 2 == 0 ? random_conv(random) : random_matmul(random);
    expect_finite_differences(both_ways(problem, DType::float64),
                              random_tensors(random, problem.shapes, DType::float64), random);
  }
}

TEST(ProductGradients, ReachTheBias) {
  const std::array<Dims, 4> shapes{{{2, 4, 7}, {6, 2, 3}, {6}, {2, 6, 5}}};
  std::vector<Symbol> inputs;
  for (const Dims& shape : shapes) inputs.push_back(input(to_string(shape), shape, DType::float64));
  const Symbol y = conv(inputs[0], inputs[1], inputs[2], {.groups = 2});
  std::vector<Symbol> outputs = gradients({y}, {inputs[0], inputs[1], inputs[2]}, {inputs[3]});
  outputs.push_back(y);
  Random random(4);
  expect_finite_differences({inputs, outputs}, random_tensors(random, shapes, DType::float64),
                            random);
}

Symbol of_shape(Shape shape, DType dtype = DType::float32) {
  return input("x", std::move(shape), dtype);
}

TEST(ProductInference, KeepsWhatIsKnown) {
  const Symbol image = of_shape({"batch", 3, 32, "width"});
  EXPECT_EQ(conv(image, of_shape({8, 3, 3, 3}), {.stride = {2, 2}}).shape(),
            (Shape{"batch", 8, 15, Dim()}));
  EXPECT_EQ(conv(image, of_shape(Shape::of_unknown_rank()), {.kernel = {5, 5}}).shape(),
            (Shape{"batch", Dim(), 28, Dim()}));
  EXPECT_EQ(conv(of_shape({"batch", 9, 3}), of_shape({8, 3, 3}), {.layout = "NWC"}).shape(),
            (Shape{"batch", 7, 8}.with_layout("NWC")));
  EXPECT_EQ(matmul(of_shape({"batch", 1, "time", 8}), of_shape({4, 8, 2})).shape(),
            (Shape{"batch", 4, "time", 2}));
  EXPECT_EQ(matmul(of_shape({8}), of_shape({Dim()})).shape(), Shape());
}

TEST(ProductInference, NamesWhatIsWrong) {
  const Symbol x = of_shape({1, 4, 8, 8});
  const Symbol w = of_shape({6, 4, 3, 3});
  EXPECT_THAT([&] { conv(x, of_shape({6, 3, 3, 3})); },
              FailsWith("Conv", "4 channel", "(6, 3, 3, 3)"));
  EXPECT_THAT([&] { conv(x, w, {.groups = 4}); }, FailsWith("groups 4 must divide"));
  EXPECT_THAT([&] { conv(x, w, {.groups = 0}); }, FailsWith("groups must be at least 1"));
  EXPECT_THAT([&] { conv(x, w, {.kernel = {5, 5}}); }, FailsWith("kernel (5, 5)"));
  EXPECT_THAT([&] { conv(x, w, {.stride = {0, 1}}); }, FailsWith("stride (0, 1)"));
  EXPECT_THAT([&] { conv(x, w, {.dilation = {9, 1}}); }, FailsWith("no window fits"));
  EXPECT_THAT([&] { conv(x, w, of_shape({4})); }, FailsWith("bias of shape (6)"));
  EXPECT_THAT([&] { conv(x, of_shape({6, 4, 3})); }, FailsWith("spatial axes"));
  EXPECT_THAT([&] { conv(x, of_shape(w.shape(), DType::float16)); }, FailsWith("float16"));
  EXPECT_THAT([&] { conv(of_shape(x.shape().with_layout("CHWN")), w); },
              FailsWith("channels-first", "CHWN"));
  EXPECT_THAT([&] { call_op("ConvBackwardInput", ConvOptions{}, x, x, w); },
              FailsWith("gradient must be float32 (1, 6, 6, 6)"));

  EXPECT_THAT([&] { matmul(x, w); }, FailsWith("MatMul", "8 columns meet 3 rows"));
  EXPECT_THAT([&] { matmul(x, of_shape({3, 8, 2})); }, FailsWith("do not broadcast"));
  EXPECT_THAT([&] { matmul(x, of_shape({})); }, FailsWith("vectors or matrices"));
  EXPECT_THAT([&] { matmul(x, of_shape({8}, DType::float64)); }, FailsWith("float64", "cast"));
}

}  // namespace
}  // namespace tarn::test
