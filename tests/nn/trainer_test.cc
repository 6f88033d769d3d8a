#include "tarn/nn/trainer.h"

#include <numbers>

#include "tarn/nn/layers.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/dropout.h"
#include "tarn/ops/loss.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/reduce.h"
#include "tests/nn/naive_optimizer.h"
#include "tests/nn/networks.h"
#include "tests/runtime/allocations.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

TARN_SUITE_ON_EVERY_TARGET(Training);

/// y = x * gain + offset, which needs neither cuDNN nor cuBLAS.
Model affine_model(DType dtype = DType::float64) {
  const Symbol x = input("x", {"batch", 3}, dtype);
  const nn::Scope scope = "line";
  return Model({x}, {x * scope.weights("gain", {{3}, dtype}, nn::Init::normal) +
                     scope.weights("offset", {{3}, dtype}, nn::Init::normal)});
}

Values naive_affine_gradients(const Values& weights, const Tensor& inputs, const Tensor& targets) {
  const auto x = inputs.to_doubles();
  const auto y = targets.to_doubles();
  Values slopes{{"line.gain", {0, 0, 0}}, {"line.offset", {0, 0, 0}}};
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double output = x[i] * weights.at("line.gain")[i % 3] + weights.at("line.offset")[i % 3];
    slopes["line.gain"][i % 3] += 2 * (output - y[i]) * x[i] / x.size();
    slopes["line.offset"][i % 3] += 2 * (output - y[i]) / x.size();
  }
  return slopes;
}

TEST_P(Training, TwentyStepsOfEachOptimizerFollowTheFormulas) {
  constexpr double max_norm = 0.8;
  for (nn::Optimizer optimizer : some_optimizers()) {
    const Model model = affine_model();
    nn::Trainer trainer(model, nn::mse, optimizer,
                        {.schedule = nn::warm_up(4, nn::cosine_decay(16)),
                         .max_gradient_norm = max_norm,
                         .rules = {{"*.offset", 3, 0}},
                         .executor = {.device = device()}});
    Values expected = values_of(model);
    NaiveOptimizer for_gain(optimizer);
    const double base =
        std::visit([](auto& o) { return o.weight_decay = 0, o.learning_rate; }, optimizer);
    NaiveOptimizer for_offset(optimizer);
    Random random(1);
    for (int step = 0; step < 20; ++step) {
      const Tensor x = random_tensor(random, {{4 + step % 2, 3}, DType::float64});
      const Tensor y = random_tensor(random, x.type());
      Values slopes = naive_affine_gradients(expected, x, y);
      double squares = 0;
      for (const auto& [name, values] : slopes) {
        for (const double value : values) squares += value * value;
      }
      const double clip = std::min(1.0, max_norm / (std::sqrt(squares) + 1e-6));
      const double rate =
          base *
          (step < 4 ? (step + 1) / 4.0 : (1 + std::cos(std::numbers::pi * (step - 4) / 16)) / 2);
      for_gain.step(expected["line.gain"], slopes["line.gain"], rate, clip);
      for_offset.step(expected["line.offset"], slopes["line.offset"], 3 * rate, clip);
      trainer.step(x, y);
    }
    EXPECT_LT(distance(values_of(model), expected), 1e-12) << optimizer.index();
    EXPECT_EQ(trainer.executor().cached_plan_count(), 2);
  }
}

TEST_P(Training, AFailedStepLeavesNoTrace) {
  for (const int accumulate : {1, 2}) {
    const auto train = [&](bool with_failures) {
      const Model model = affine_model(DType::float32);
      nn::Trainer trainer(model, nn::cross_entropy, nn::Adam{},
                          {.accumulate = accumulate, .executor = {.device = device()}});
      const Tensor x = Tensor::from<float>({2, 3}, {1, 2, 3, 4, 5, 6});
      const Tensor labels = Tensor::from<std::int64_t>({2}, {0, 2});
      for (int batch = 0; batch < 4; ++batch) {
        if (with_failures) {
          EXPECT_THAT([&] { trainer.step(x, labels + 1); }, FailsWith("label 3", "3 classes"));
          EXPECT_THAT([&] { trainer.step(x / 0, labels); }, FailsWith("the loss is not finite"));
          // The loss is finite, but Adam's mean square would not be.
          EXPECT_THAT([&] { trainer.step(x * 1e30, labels); },
                      FailsWith("line.gain", "square is not finite"));
          EXPECT_THAT([&] { trainer.step(labels, labels); }, FailsWith("\"x\" must be float32"));
          EXPECT_THAT([&] { trainer.step(x, cast(x, DType::int64)); }, FailsWith("must be (2)"));
          EXPECT_THAT([&] { trainer.step(x, x); }, FailsWith("labels must be int64"));
          EXPECT_THAT([&] { trainer.step(x); }, FailsWith("must have 2 tensor"));
        }
        trainer.step(x, labels);
      }
      EXPECT_EQ(trainer.steps(), 4 / accumulate);
      return values_of(model);
    };
    EXPECT_EQ(train(true), train(false));
  }
}

TEST_P(Training, HalvesTrainWithSinglePrecisionState) {
  const Model model = affine_model(DType::float16);
  nn::Trainer trainer(model, nn::huber, nn::Adam{0.05}, {.executor = {.device = device()}});
  const Tensor x = cast(Tensor::from<float>({2, 3}, {1, 1, 1, -1, -1, -1}), DType::float16);
  for (int step = 0; step < 150; ++step) trainer.step(x, 2 * x + 1);
  EXPECT_LT(distance(values_of(model), {{"line.gain", {2, 2, 2}}, {"line.offset", {1, 1, 1}}}),
            0.05);
}

TEST(Trainer, HalvesAccumulateMoreSamplesThanTheyCanCount) {
  const Model model = affine_model(DType::float16);
  nn::Trainer trainer(model, nn::mse, nn::Sgd{0.1}, {.accumulate = 2});
  const Tensor x = Tensor::zeros({70000, 3}, DType::float16);
  const double first = trainer.step(x, x + 4).loss;
  trainer.step(x, x + 4);
  EXPECT_LT(trainer.step(x, x + 4).loss, first);
}

TEST(Trainer, AGradientThatIsNotFiniteLeavesTheStatisticsToo) {
  const Tensor images = whole(pictures(4)).inputs;
  // At a target of 0 its value is 0, and its gradient NaN.
  const auto loss = [](const Symbol& y, const Symbol& t) { return sqrt(sum_square(y) * sum(t)); };
  for (const nn::TrainerOptions& options :
       {nn::TrainerOptions{}, {.max_gradient_norm = 1}, {.accumulate = 2}}) {
    const Model model = small_network();
    nn::Trainer trainer(model, loss, nn::Sgd{}, options);
    trainer.step(images, Tensor::scalar(1.0F));
    const Values before = values_of(model);
    EXPECT_THAT([&] { trainer.step(images, Tensor::scalar(0.0F)); },
                FailsWith("the gradient", "is not finite"));
    EXPECT_EQ(values_of(model), before);
    trainer.step(images, Tensor::scalar(1.0F));
    EXPECT_EQ(trainer.steps(), 2 / options.accumulate);
  }
}

TEST(Trainer, RunningStatisticsNeverBecomeInfinite) {
  for (const auto& [dtype, large] : {std::pair{DType::float32, 1e30}, {DType::float16, 1e3}}) {
    const Symbol x = input("x", {2, 1}, dtype);
    const Model model({x}, {nn::batch_norm(x, "norm")});
    nn::Trainer trainer(model, nn::mse, nn::Sgd{});
    const Values before = values_of(model);
    const Tensor usual = cast(Tensor::from<float>({2, 1}, {1, -1}), dtype);
    EXPECT_THAT([&] { trainer.step(usual * large, usual); }, FailsWith("norm.running_var"));
    EXPECT_EQ(values_of(model), before);
    trainer.step(usual, usual);
    EXPECT_NEAR(values_of(model)["norm.running_var"][0], 1.1, 1e-3);
  }
}

TEST_P(Training, AnEmbeddingRefusesAnIndexOutsideItsRows) {
  const Symbol words = input("words", {"batch"}, DType::int32);
  const Model model({words}, {nn::embedding(words, "table", 5, 1)});
  nn::Trainer trainer(model, nn::mse, nn::Sgd{0.5}, {.executor = {.device = device()}});
  const auto step = [&](int word) {
    trainer.step(Tensor::from<int>({1}, {word}), Tensor::from<float>({1, 1}, {3}));
  };
  const Values before = values_of(model);
  EXPECT_THAT([&] { step(-1); }, FailsWith("an index is -1", "from 0 to 4"));
  EXPECT_THAT([&] { step(5); }, FailsWith("an index is 5"));
  EXPECT_EQ(values_of(model), before);
  step(4);
  EXPECT_NEAR(values_of(model)["table.weight"][4], 3, 1e-6);
}

TEST(Trainer, UnevenBatchesAccumulateToTheJointBatch) {
  const nn::CrossEntropy loss{.label_smoothing = 0.1, .class_weights = {1, 5, 0.2}, .ignore = 0};
  const nn::Sgd sgd{.learning_rate = 0.5, .momentum = 0.9};
  nn::Trainer joint(small_network({.batch_norm = false}), loss, sgd, {.max_gradient_norm = 1});
  nn::Trainer parts(small_network({.batch_norm = false}), loss, sgd,
                    {.max_gradient_norm = 1, .accumulate = 3});
  // The second has only two parts.
  for (const nn::Dataset& data : {pictures(11), pictures(6, 1)}) {
    const nn::Metrics expected = joint.step(whole(data).inputs, whole(data).targets);
    nn::Metrics total;
    for (const auto& [images, labels] : nn::batches(data, 5)) total += parts.step(images, labels);
    parts.flush();
    EXPECT_NEAR(total.loss, expected.loss, 1e-5);
    EXPECT_NEAR(total.accuracy.value(), expected.accuracy.value(), 1e-9);
  }
  EXPECT_EQ(parts.steps(), 2);
  EXPECT_LT(distance(values_of(parts.model()), values_of(joint.model())), 1e-6);
}

TEST(Trainer, TheModelEvaluatesAndItsExecutorsSeeEachStep) {
  const Model model = small_network({.dropout = true});
  const auto [images, labels] = whole(pictures(8));
  Executor early(model);
  const Tensor before = early.run(images)[0];
  nn::Trainer trainer(model, nn::cross_entropy, nn::Sgd{0.1});
  for (int step = 0; step < 2; ++step) {
    trainer.step(images, labels);
    const Tensor after = early.run(images)[0];
    EXPECT_FALSE(same_bits(after, before));
    EXPECT_TRUE(same_bits(after, Executor(model).run(images)[0]));
    EXPECT_NEAR(trainer.evaluate(images, labels).loss, cross_entropy(after, labels).to_doubles()[0],
                1e-6);
  }
  EXPECT_THAT(values_of(model)["body.norm.running_mean"], Each(Not(0)));

  // With the weights at rest, only dropout can change the loss.
  trainer.set_learning_rate(0);
  EXPECT_NE(trainer.step(images, labels).loss, trainer.step(images, labels).loss);
}

TEST(Trainer, FrozenLayersStayAndCostNoBackwardWork) {
  const auto [images, labels] = whole(pictures(8));
  for (nn::TrainerOptions options :
       {nn::TrainerOptions{.frozen = {"b*y"}}, nn::TrainerOptions{.train_only = {"head"}}}) {
    options.executor.profile = true;
    const Model model = small_network();
    const Values before = values_of(model);
    nn::Trainer trainer(model, nn::cross_entropy, nn::AdamW{}, options);
    const double evaluated = trainer.evaluate(images, labels).loss;
    EXPECT_NEAR(trainer.step(images, labels).loss, evaluated, 1e-6);
    for (const auto& [name, values] : values_of(model)) {
      EXPECT_EQ(values == before.at(name), name.starts_with("body")) << name;
    }
    // The normalisation is folded into the convolution, as in inference.
    for (const char* part : {"Norm", "ConvBackward", "PoolingBackward"}) {
      EXPECT_THAT(trainer.executor().profile(),
                  Each(Field(&ProfileEntry::op, Not(HasSubstr(part)))));
    }
    EXPECT_THAT(trainer.executor().profile(), Contains(Field(&ProfileEntry::op, "AdamUpdate")));
  }
}

TEST(Trainer, RefusesABatchNormOnOneValueForEachChannel) {
  const Symbol x = input("x", {"batch", 3});
  nn::Trainer trainer(Model({x}, {nn::batch_norm(x, "norm")}), nn::mse, nn::Sgd{});
  const Tensor one = Tensor::zeros({1, 3}, DType::float32);
  EXPECT_THAT([&] { trainer.step(one, one); }, FailsWith("one value for each channel", "(1, 3)"));
}

TEST(Trainer, ASharedBatchNormTakesInEachUseInTurn) {
  const nn::Scope shared = "norm";
  const Symbol x = input("x", {2, 1});
  const Symbol first = nn::batch_norm(x, shared, {.momentum = 0.5});
  const Model model({x}, {first + nn::batch_norm(10 * x, shared, {.momentum = 0.5})});
  const Tensor values = Tensor::from<float>({2, 1}, {1, 3});
  nn::Trainer(model, nn::mse, nn::Sgd{}).step(values, values);
  EXPECT_EQ(values_of(model)["norm.running_mean"][0], (2.0 / 2 + 20) / 2);
}

TEST(Trainer, GradientsAloneChangeNothing) {
  const Model model = affine_model();
  const Values before = values_of(model);
  nn::Trainer trainer(model, nn::mse, nn::Sgd{});
  const Tensor x = Tensor::from<double>({1, 3}, {1, 2, 3});
  Values slopes;
  for (const auto& [name, slope] : trainer.gradients({x, x})) slopes[name] = slope.to_doubles();
  const Values expected = naive_affine_gradients(before, x, x);
  EXPECT_LT(distance(expected, slopes), 1e-14);
  const Tensor by_x =
      Tensor::from({3}, expected.at("line.offset")) * model.variable("line.gain").value();
  EXPECT_THAT(trainer.gradients({x, x}, {"x"}).at("x").to_doubles(),
              Pointwise(DoubleNear(1e-14), by_x.to_doubles()));
  EXPECT_EQ(values_of(model), before);
}

TEST(Trainer, AnObjectiveIsAnyExpression) {
  const Symbol x = input("x", {1});
  const Symbol wanted = input("wanted", {1});
  const Symbol a = parameter("a", Tensor::scalar(2.0F));
  const Symbol b = parameter("b", Tensor::scalar(3.0F));
  const Symbol own = parameter("own", Tensor::scalar(5.0F));
  const Model model({x}, {x * a * stop_gradient(b)});
  nn::Trainer trainer(model, {model.outputs()[0] * own - wanted, {wanted}},
                      nn::Sgd{.learning_rate = 1, .weight_decay = 1});
  EXPECT_EQ(trainer.step(Tensor::from<float>({1}, {1}), Tensor::from<float>({1}, {4})).loss, 26);
  EXPECT_EQ(values_of(model), (Values{{"a", {-15}}, {"b", {3}}}));
  EXPECT_EQ(own.node().variable->value().to_doubles()[0], -6);
  EXPECT_EQ(nn::Trainer(Model({}, {b}), nn::Objective{b * b}, nn::Sgd{}).step().loss, 9);
}

TEST(Trainer, NamesWhatWouldGiveNoGradient) {
  static Op opaque("Opaque", "Has no gradient");
  if (opaque.find<FInferShape>() == nullptr) {
    opaque.set<FInferShape>([](const InferContext& node) { return std::vector{node.shape(0)}; });
  }
  const Model model = affine_model();
  const Symbol& y = model.outputs()[0];
  const auto train = [&](const Symbol& loss) {
    nn::Trainer(model, nn::Objective{loss}, nn::Sgd{});
  };
  EXPECT_THAT([&] { train(make_node(opaque, {}, {y})); }, FailsWith("Opaque has no gradient"));
  EXPECT_THAT([&] { train(exp(round(y * 2))); }, FailsWith("through Round", "line.offset"));
  EXPECT_THAT([&] { train(cast_like(argmax(y), y)); }, FailsWith("through ArgMax"));
  EXPECT_THAT([&] { train(stop_gradient(y)); }, FailsWith("no parameter"));
}

TEST(Trainer, RefusesAModelThatCannotEvaluate) {
  const Symbol x = input("x", {"batch", 2});
  const Symbol gain = parameter("gain", Tensor::from<float>({2}, {1, 2}));
  for (const Symbol& y : {batch_norm_training(x, gain, gain),
                          random_dropout(x * gain, Tensor::zeros({2}, DType::int64))}) {
    EXPECT_THAT([&] { nn::Trainer(Model({x}, {y}), nn::mse, nn::Sgd{}); },
                FailsWith(y.node().label(), "ignore_training_mode"));
  }
}

TEST(Trainer, RefusesBadOptions) {
  const auto with = [](const nn::Optimizer& optimizer, const nn::TrainerOptions& options) {
    return [=] { nn::Trainer(affine_model(), nn::mse, optimizer, options); };
  };
  EXPECT_THAT(with(nn::Sgd{-1}, {}), FailsWith("learning rate"));
  EXPECT_THAT(with(nn::Sgd{.nesterov = true}, {}), FailsWith("nesterov"));
  EXPECT_THAT(with(nn::Adam{.beta2 = 1}, {}), FailsWith("beta2"));
  EXPECT_THAT(with({}, {.accumulate = 0}), FailsWith("accumulate"));
  EXPECT_THAT(with({}, {.max_gradient_norm = 0}), FailsWith("max_gradient_norm"));
  EXPECT_THAT(with({}, {.frozen = {"lin"}}), FailsWith("no variable matches \"lin\""));
  EXPECT_THAT(with({}, {.frozen = {"*"}}), FailsWith("no parameter"));
  EXPECT_THAT(with({}, {.rules = {{"line", -1}}}), FailsWith("rate_scale"));
}

TEST(Trainer, AWarmStepAllocatesNothing) {
  const auto [images, labels] = whole(pictures(300));
  for (const int accumulate : {1, 2}) {
    nn::Trainer trainer(
        small_network({.dropout = true}), nn::cross_entropy, nn::AdamW{},
        {.schedule = nn::cosine_decay(9), .max_gradient_norm = 1, .accumulate = accumulate});
    const auto two_steps = [&] {
      trainer.step(images, labels);
      trainer.step(images, labels);
    };
    EXPECT_GT(allocations_of(two_steps), 0);
    EXPECT_EQ(allocations_of(two_steps), 0);
  }
}

}  // namespace
}  // namespace tarn::test
