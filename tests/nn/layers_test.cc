#include "tarn/nn/layers.h"

#include <cmath>

#include "tarn/nn/any_batch.h"
#include "tarn/nn/losses.h"
#include "tarn/nn/optimizers.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> describe(const Symbol& result) {
  std::vector<std::string> lines;
  const Graph graph({result});
  for (const Symbol& value : graph.nodes()) {
    if (value.node().variable) lines.push_back(value.name() + " " + to_string(value.shape()));
  }
  lines.push_back(result.name() + " " + to_string(result.shape()));
  return lines;
}

TEST(Layers, HavePyTorchsNamesAndShapes) {
  const Symbol x = input("x", {"n", 4, 7});
  EXPECT_THAT(describe(nn::dense(x, "l", 5)),
              ElementsAre("l.weight (5, 7)", "l.bias (5)", "l (n, 4, 5)"));
  EXPECT_THAT(
      describe(nn::conv(x, "l", {.channels = 6, .kernel = {3}, .stride = {2}, .groups = 2})),
      ElementsAre("l.weight (6, 2, 3)", "l.bias (6)", "l (n, 6, 3)"));
  EXPECT_THAT(describe(nn::conv(input("v", {1, 2, 5, 5, 5}), "l",
                                {.channels = 3, .kernel = {1, 2, 3}, .bias = false})),
              ElementsAre("l.weight (3, 2, 1, 2, 3)", "l (1, 3, 5, 4, 3)"));
  const nn::ConvLayerOptions up{6, {3}, {2}, {1}, {}, {1}, PoolConvention::valid, 2};
  EXPECT_THAT(describe(nn::conv_transpose(x, "l", up)),
              ElementsAre("l.weight (4, 3, 3)", "l.bias (6)", "l (n, 6, 14)"));
  EXPECT_THAT(describe(nn::batch_norm(x, "l")),
              ElementsAre("l.weight (4)", "l.bias (4)", "l.running_mean (4)", "l.running_var (4)",
                          "l (n, 4, 7)"));
  EXPECT_THAT(describe(nn::layer_norm(x, "l", {.axes = 2})),
              ElementsAre("l.weight (4, 7)", "l.bias (4, 7)", "l (n, 4, 7)"));
  EXPECT_THAT(describe(nn::group_norm(x, "l", 2)),
              ElementsAre("l.weight (4)", "l.bias (4)", "l (n, 4, 7)"));
  EXPECT_THAT(describe(nn::embedding(input("words", {"n", 9}, DType::int64), "l", 50, 8)),
              ElementsAre("l.weight (50, 8)", "l (n, 9, 8)"));

  EXPECT_THAT([] { nn::dense(input("x", {2, "w"}), "fc", 3); },
              FailsWith("dense \"fc\"", "(2, w)"));
  EXPECT_THAT([&] { nn::conv(x, "c", {.kernel = {3}}); }, FailsWith("conv \"c\"", "channels"));
  EXPECT_THAT([&] { nn::conv(x, "c", {.channels = 3, .kernel = {3}, .groups = 3}); },
              FailsWith("4 channels", "3 groups"));
}

TEST(Layers, OneScopeSharesItsWeights) {
  const nn::Scope tower = "tower";
  const Symbol x = input("x", {1, 3});
  EXPECT_THAT(describe(nn::dense(nn::dense(x, tower / "fc", 3), tower / "fc", 3)),
              ElementsAre("tower.fc.weight (3, 3)", "tower.fc.bias (3)", "tower.fc#2 (1, 3)"));
  EXPECT_THAT([&] { nn::dense(x, tower / "fc", 4); }, FailsWith("tower.fc.weight", "shared"));
}

TEST(Layers, StartWithTheStatedVariance) {
  using enum nn::Init;
  constexpr double fan_in = 20 * 25, fan_out = 40 * 25;
  const auto draw = [](const char* name, nn::Init init) {
    return nn::Scope(name).weights("w", {{40, 20, 5, 5}}, init).node().variable->value();
  };
  for (const auto& [init, variance, is_normal] : {std::tuple{standard, 1 / (3 * fan_in), false},
                                                  {kaiming_uniform, 2 / fan_in, false},
                                                  {kaiming_normal, 2 / fan_in, true},
                                                  {xavier_uniform, 2 / (fan_in + fan_out), false},
                                                  {xavier_normal, 2 / (fan_in + fan_out), true},
                                                  {normal, 1.0, true}}) {
    const Tensor unit = draw("a", init) / std::sqrt(variance);
    EXPECT_NEAR(mean(unit).to_doubles()[0], 0, 0.03);
    EXPECT_NEAR(mean(unit * unit).to_doubles()[0], 1, 0.04);
    EXPECT_EQ(max(abs(unit)).to_doubles()[0] > 1.7321, is_normal);
  }
  const auto first = draw("a", standard).to_doubles();
  EXPECT_NE(draw("b", standard).to_doubles(), first);
  nn::seed_layers(1);
  EXPECT_NE(draw("a", standard).to_doubles(), first);
  nn::seed_layers(0);
  EXPECT_EQ(draw("a", standard).to_doubles(), first);
}

TEST(FineTuning, AFixedBatchSizeCanBeFreed) {
  const Symbol x = input("x", {1, 2, 3});
  const Symbol rows = reshape_to(relu(x), list_of(Dims{1, -1})).named("rows");
  const Model fixed({x}, {nn::dense(rows, "head", 2)});
  const Model freed = nn::with_any_batch(fixed);
  EXPECT_EQ(freed.value("rows").shape(), (Shape{"batch", 6}));
  EXPECT_EQ(&freed.variable("head.bias"), &fixed.variable("head.bias"));
  const Tensor sample = Tensor::from<float>({1, 2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(
      slice(Executor(freed).run(concat({-sample, sample}))[0], 0, 1, 2).to_doubles(),
      testing::Pointwise(testing::DoubleNear(1e-6), Executor(fixed).run(sample)[0].to_doubles()));
  EXPECT_THAT([&] { nn::with_any_batch(Model({x}, {reshape(x, {3, 2})})); },
              FailsWith("dynamic batch axis", "Reshape"));
}

TEST(FineTuning, AFreedBatchKeepsItsSamplesApart) {
  const Symbol x = input("x", {1, 1, 2});
  const Symbol gains = input("gains", {2});
  const Symbol level = resize_to(mean(x, {.axes = {2}, .keepdims = true}), list_of(Dims{1, 1, 2}),
                                 {.axes = {0, 1, 2}});
  const Model freed = nn::with_any_batch(Model({x, gains}, {(x - level) * gains}));
  EXPECT_THAT(
      Executor(freed)
          .run(Tensor::from<float>({2, 1, 2}, {1, 3, 10, 30}), Tensor::from<float>({2}, {1, 2}))[0]
          .to_doubles(),
      ElementsAre(-1, 2, -10, 20));
  EXPECT_THAT([&] { nn::with_any_batch(Model({x}, {x - mean(x)})); }, FailsWith("Mean would stay"));
  EXPECT_THAT([&] { nn::with_any_batch(Model({x}, {x + slice(x, 0, 0, 1)})); },
              FailsWith("Slice would stay (1, 1, 2)"));
}

TEST(Losses, HaveTheirTextbookValues) {
  const auto value = [](const nn::Loss& loss, const Tensor& targets) {
    const Tensor output = Tensor::from<double>({2, 1}, {0.5, -3});
    return Executor(Model({}, {loss(output, targets)})).run()[0].to_doubles()[0];
  };
  const Tensor targets = Tensor::from<std::int64_t>({2, 1}, {0, 1});
  EXPECT_DOUBLE_EQ(value(nn::mse, targets), (0.25 + 16) / 2);
  EXPECT_DOUBLE_EQ(value(nn::l1, targets), (0.5 + 4) / 2);
  EXPECT_DOUBLE_EQ(value(nn::huber, targets), (0.125 + 3.5) / 2);
  EXPECT_DOUBLE_EQ(value(nn::Huber{2}, targets), (0.125 + 6) / 2);
  EXPECT_DOUBLE_EQ(value(nn::binary_cross_entropy, targets),
                   (std::log(1 + std::exp(0.5)) + std::log(1 + std::exp(3))) / 2);
  EXPECT_THAT([&] { value(nn::binary_cross_entropy, targets * 2); }, FailsWith("a target is 2"));
  EXPECT_THAT([&] { value(nn::mse, Tensor::from<double>({2}, {0, 1})); },
              FailsWith("targets", "must be (2, 1)"));
}

TEST(Schedules, HaveTheirShapes) {
  const auto first = [](const nn::Schedule& schedule) {
    return std::array{schedule(0), schedule(1), schedule(2), schedule(3), schedule(4)};
  };
  EXPECT_THAT(first(nn::step_decay(2, 0.5)), ElementsAre(1, 1, 0.5, 0.5, 0.25));
  EXPECT_THAT(first(nn::cosine_decay(2, 0.5)), ElementsAre(1, 0.75, 0.5, 0.5, 0.5));
  EXPECT_THAT(first(nn::warm_up(2, nn::step_decay(1, 0.5))), ElementsAre(0.5, 1, 1, 0.5, 0.25));
}

}  // namespace
}  // namespace tarn::test
