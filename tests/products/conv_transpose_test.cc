#include "tarn/ops/conv_transpose.h"

#include <numeric>

#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/runtime/executor.h"
#include "tests/products/products_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TARN_SUITE_ON_EVERY_TARGET(ConvTranspose);

struct Transposed {
  ConvTransposeOptions options;
  /// Its product is our x, and its left operand our result.
  Bilinear adjoint;
};

Transposed random_transposed(Random& random) {
  ConvTransposeOptions options{.groups = draw(random, 1, 3)};
  ConvOptions adjoint{.groups = options.groups};
  Dims weights{options.groups * draw(random, 1, 3), draw(random, 1, 3)};
  Dims y{draw(random, 1, 2), options.groups * weights[1]};
  for (std::int64_t axes = draw(random, 1, 3); axes > 0; --axes) {
    const std::int64_t stride = draw(random, 1, 3), dilation = draw(random, 1, 2);
    weights.push_back(draw(random, 1, 3));
    const std::int64_t covered = draw(random, 0, 3) * stride + (weights.back() - 1) * dilation + 1;
    const std::int64_t begin = draw(random, 0, covered / 2),
                       end = draw(random, 0, (covered - 1) / 2);
    const std::int64_t extra = draw(random, 0, std::max(stride, dilation) - 1);
    options.stride.push_back(stride);
    options.dilation.push_back(dilation);
    options.pad_begin.push_back(begin);
    options.pad_end.push_back(end);
    options.output_padding.push_back(extra);
    adjoint.pad_end.push_back(end - extra);
    y.push_back(covered - begin - end + extra);
  }
  adjoint.stride = options.stride;
  adjoint.dilation = options.dilation;
  adjoint.pad_begin = options.pad_begin;
  return {options, conv_problem(y, weights, adjoint)};
}

TEST_P(ConvTranspose, MatchesTheOracleBothWays) {
  for (const std::uint64_t seed : seeds(device().is_cpu() ? 60 : 12)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const auto [options, adjoint] = random_transposed(random);
    const Tensor dy = random_tensor(random, {adjoint.shapes[left_operand]});
    const Tensor weights = random_tensor(random, {adjoint.shapes[right_operand]});
    const Tensor x = random_tensor(random, {adjoint.shapes[product]});
    const Tensor bias = random_tensor(random, {{dy.shape()[1]}});
    auto [y, dweights, dx] = evaluate(adjoint, {dy, weights, x});
    std::vector<double> dbias(static_cast<std::size_t>(bias.size()));
    for (std::int64_t i = 0; i < dy.size(); ++i) {
      const std::int64_t channel = i / (dy.size() / dy.shape()[0] / bias.size()) % bias.size();
      y.data()[i] += bias.data<float>()[channel];
      dbias.data()[channel] += dy.data<float>()[i];
    }

    const Symbol image = input("x", Shape::of_unknown_rank());
    const std::vector<Symbol> sources{image, parameter("w", weights), parameter("b", bias)};
    const Symbol result = conv_transpose(image, sources[1], sources[2], options);
    const Symbol seed_input = input("dy", Shape::of_unknown_rank());
    std::vector<Symbol> outputs = gradients({result}, sources, {seed_input});
    outputs.push_back(result);
    const Model model({image, seed_input}, outputs);
    const auto results =
        Executor(model, {.device = device(), .optimize = seed % 3 != 0}).run(x, dy);
    for (std::size_t i = 0; const auto* expected : {&dx, &dweights, &dbias, &y}) {
      EXPECT_THAT(results[i++].to_doubles(), Pointwise(DoubleNear(1e-4), *expected));
    }

    const Tensor last = to_layout(x.to(device()), Layout::channels_last(x.rank() - 2));
    const Tensor eager = conv_transpose(last, weights.to(device()), bias.to(device()), options);
    EXPECT_THAT(to_layout(eager, Layout::channels_first(x.rank() - 2)).to_doubles(),
                Pointwise(DoubleNear(1e-4), y));
  }
}

TEST(ConvTransposeSizes, CutTheResultWhereOnnxDoes) {
  const auto run = [](ConvTransposeOptions options) {
    options.stride = {2};
    return conv_transpose(Tensor::from<float>({1, 1, 2}, {1, 10}),
                          Tensor::from<float>({1, 1, 3}, {1, 2, 3}), options)
        .to_doubles();
  };
  using List = std::vector<double>;
  EXPECT_EQ(run({}), (List{1, 2, 13, 20, 30}));
  EXPECT_EQ(run({.convention = PoolConvention::same_upper}), (List{1, 2, 13, 20}));
  EXPECT_EQ(run({.convention = PoolConvention::same_lower}), (List{2, 13, 20, 30}));
  EXPECT_EQ(run({.output_size = {2}}), (List{13, 20}));
  EXPECT_EQ(run({.output_size = {2}, .convention = PoolConvention::same_upper}), (List{2, 13}));
  EXPECT_EQ(run({.output_size = {7}}), (List{1, 2, 13, 20, 30, 0, 0}));
}

// Each operator is linear in each input that it reads, so <gradient, input> is <seed, result>.
TEST(ConvGradients, GoOnToTheBackwardOperators) {
  Random random(1);
  const auto constant = [&](const Dims& shape) {
    return Symbol(random_tensor(random, {shape, DType::float64}));
  };
  const Symbol wide = constant({2, 4, 7}), narrow = constant({2, 6, 3}), w = constant({6, 2, 3});
  const ConvOptions plain{.stride = {2}, .groups = 2};
  const ConvTransposeOptions transposed{.stride = {2}, .groups = 2};
  const auto dot = [](const Tensor& a, const Symbol& b) {
    const std::vector<double> values = a.to_doubles();
    return std::inner_product(values.begin(), values.end(), b.node().constant.data<double>(), 0.0);
  };
  for (const auto& [result, other] : std::vector<std::pair<Symbol, Symbol>>{
           {call_op("ConvBackwardInput", plain, narrow, wide, w), w},
           {call_op("ConvBackwardWeights", plain, narrow, wide, w), wide},
           {call_op("ConvTransposeBackwardInput", transposed, wide, narrow, w), w},
           {call_op("ConvTransposeBackwardWeights", transposed, wide, narrow, w), narrow}}) {
    const Symbol dy = result.node().inputs[0];
    const Symbol seed = constant(result.shape().sizes());
    std::vector<Symbol> outputs = gradients({result}, {dy, other}, {seed});
    outputs.push_back(result);
    const std::vector<Tensor> values = Executor(Model({}, outputs)).run();
    EXPECT_NEAR(dot(values[0], dy), dot(values[2], seed), 1e-12) << result.node().label();
    EXPECT_NEAR(dot(values[1], other), dot(values[2], seed), 1e-12) << result.node().label();
  }
}

TEST(ConvTransposeInference, KeepsWhatIsKnownAndNamesWhatIsWrong) {
  const Symbol x = input("x", {"batch", 4, 8, "width"});
  const Symbol w = input("w", {4, 3, 2, 2});
  EXPECT_EQ(conv_transpose(x, w, {.stride = {2, 2}, .groups = 2}).shape(),
            (Shape{"batch", 6, 16, Dim()}));
  EXPECT_EQ(conv_transpose(x, w, {.output_size = {9, 5}}).shape(), (Shape{"batch", 3, 9, 5}));

  const auto with = [&](const ConvTransposeOptions& options) {
    return [=] { conv_transpose(x, w, options); };
  };
  EXPECT_THAT(with({.groups = 3}), FailsWith("ConvTranspose", "groups 3 must divide"));
  EXPECT_THAT(with({.stride = {2}}), FailsWith("stride (2)"));
  EXPECT_THAT(with({.stride = {std::int64_t{1} << 56, 1}}), FailsWith("2^56"));
  EXPECT_THAT(with({.kernel = {3, 3}}), FailsWith("kernel (3, 3)"));
  EXPECT_THAT(with({.pad = {5, 0}}), FailsWith("leave -1 cells"));
  EXPECT_THAT(with({.output_padding = {1, 1}}), FailsWith("below the stride"));
  EXPECT_THAT(with({.pad = {1, 1}, .output_size = {9, 9}}), FailsWith("their own padding"));
  EXPECT_THAT(with({.convention = PoolConvention::full}), FailsWith("is full"));
  EXPECT_THAT([&] { conv_transpose(x, input("w", {3, 4, 2, 2})); }, FailsWith("4 channel"));
  EXPECT_THAT([&] { conv_transpose(x, w, input("b", {4})); }, FailsWith("bias of shape (3)"));
}

}  // namespace
}  // namespace tarn::test
