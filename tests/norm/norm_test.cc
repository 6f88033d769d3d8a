#include <gmock/gmock.h>

#include <cmath>

#include "ops/norm/channel_norm.h"
#include "tarn/tarn.h"
#include "tests/norm/norm_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;
using Index = std::int64_t;

TARN_SUITE_ON_EVERY_TARGET(Norms);

enum class Kind : std::uint8_t { batch, instance, group, layer };

/// x is (samples, rows, channels, inner). A layer norm is over the last two axes.
struct Case {
  Kind kind;
  Dims shape;
  Index groups = 1;
  DType dtype = DType::float32;
  double mean = 0;
  bool adds = false;

  const Op& op() const {
    constexpr const char* names[] = {"BatchNormTraining", "InstanceNorm", "GroupNorm", "LayerNorm"};
    return default_registry().at(names[static_cast<int>(kind)]);
  }
  Attributes options() const {
    TextAttributes text{{"axis", "2"}, {"epsilon", "0.01"}};
    if (kind == Kind::group) text["groups"] = std::to_string(groups);
    return op().parse(text);
  }
  TensorType parameter() const { return {shape.slice(2, kind == Kind::layer ? 4 : 3), dtype}; }

  NormProblem problem() const {
    const Index inner = shape[3], channels = shape[2], line = channels * inner;
    NormProblem made;
    made.epsilon = 0.01;
    made.parameter_of = [=](Index i) { return i % line / inner; };
    if (kind == Kind::layer) {
      made.parameter_of = [=](Index i) { return i % line; };
      made.group_of = [=](Index i) { return i / line; };
      made.groups = shape[0] * shape[1];
    } else if (kind == Kind::batch) {
      made.group_of = made.parameter_of;
      made.groups = channels;
    } else {
      const Index count = kind == Kind::group ? groups : channels, sample = shape[1] * line;
      made.group_of = [=](Index i) {
        return i / sample * count + i % line / inner / (channels / count);
      };
      made.groups = shape[0] * count;
    }
    return made;
  }
};

double tolerance_of(DType dtype) {
  if (dtype == DType::float64) return 1e-11;
  return dtype == DType::float32 ? 1e-5 : dtype == DType::float16 ? 1e-3 : 8e-3;
}

void check(const Case& test, Device device) {
  SCOPED_TRACE(test.op().name() + " " + to_string(TensorType{test.shape, test.dtype}));
  Random random(test.shape.product());
  const TensorType type{test.shape, test.dtype};
  const Guarded x(random_tensor(random, type, test.mean - 1, test.mean + 1), device);
  const Guarded dy(random_tensor(random, type), device);
  const Guarded scale(random_tensor(random, test.parameter()), device);
  const Guarded bias(random_tensor(random, test.parameter()), device);
  NormProblem problem = test.problem();
  problem.x = x.tensor().to_doubles();
  problem.dy = dy.tensor().to_doubles();
  problem.scale = scale.tensor().to_doubles();
  problem.bias = bias.tensor().to_doubles();
  NormAnswer answer = normalise_naively(problem);
  const bool is_layer = test.kind == Kind::layer;
  for (double& spread : answer.variance) spread = is_layer ? 1 / std::sqrt(spread + 0.01) : spread;

  // Runs into guarded tensors, which start as ones if the kernel is to add to them.
  const auto expect =
      [&](const Op& op, const Attributes& options, const std::vector<Tensor>& inputs,
          std::array<std::vector<double>, 3> expected, std::array<double, 3> slack) {
        const std::vector<Tensor> results = run_op(op, options, inputs, 3);
        const Guarded a(ones_like(results[0]), device), b(ones_like(results[1]), device),
            c(ones_like(results[2]), device);
        const std::vector<Tensor> outputs{a, b, c};
        run_op_into(op, options, inputs, outputs,
                    std::vector(3, test.adds ? Request::add : Request::write));
        for (std::size_t i = 0; i < 3; ++i) {
          for (double& value : expected[i]) value += test.adds ? 1 : 0;
          EXPECT_LT(relative_error(outputs[i].to_doubles(), expected[i]),
                    tolerance_of(outputs[i].dtype()) * slack[i])
              << op.name() << " output " << i;
        }
        return results;
      };
  // A large mean is itself rounded, but must not spoil the spread.
  const double slack = 1 + test.mean / 20;
  const std::vector<Tensor> forward =
      expect(test.op(), test.options(), {x, scale, bias}, {answer.y, answer.mean, answer.variance},
             {slack, 1, 1});
  expect(default_registry().at(is_layer ? "LayerNormBackward" : "NormBackward"),
         is_layer ? test.options() : norms::common_options(test.options()),
         {x, scale, bias, forward[1], forward[2], dy}, {answer.dx, answer.dscale, answer.dbias},
         {slack, slack, 1});
}

TEST_P(Norms, MatchTheReferenceOnRandomProblems) {
  for (const std::uint64_t seed : seeds(48)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Index groups = draw(random, 1, 5);
    const Index inner = draw(random, 0, 1) == 0 ? 1 : draw(random, 2, 40);
    check({.kind = static_cast<Kind>(seed % 4),
           .shape = {draw(random, 1, 3), draw(random, 1, inner == 1 ? 30 : 3),
                     groups * draw(random, 1, 9), inner},
           .groups = groups,
           .dtype = pick(random, floating_dtypes),
           .adds = draw(random, 0, 3) == 0},
          device());
  }
}

TEST_P(Norms, StayAccurateFarFromZeroAndAcrossEveryCut) {
  for (const auto& [kind, shape] : std::vector<std::pair<Kind, Dims>>{
           {Kind::batch, {3, 2501, 3, 1}},    // narrow rows that count as one, in two chunks
           {Kind::batch, {2, 300, 32, 1}},    // several runs down a column
           {Kind::batch, {3, 3, 2100, 1}},    // several units and strips
           {Kind::batch, {3, 1, 2, 9001}},    // several runs along a row
           {Kind::group, {1, 3, 20, 601}},    // a chunk that ends within a row
           {Kind::instance, {2, 259, 5, 1}},  // narrow rows in each sample
           {Kind::layer, {1, 150, 3, 11}},    // several bands
           {Kind::layer, {1, 3, 5, 901}}}) {
    check({.kind = kind, .shape = shape, .groups = 2, .mean = 1000}, device());
  }
}

TEST_P(Norms, TakeEmptyBatches) {
  for (const Kind kind : {Kind::batch, Kind::group, Kind::layer}) {
    const Case test{kind, {0, 2, 4, 3}, 2};
    const Symbol x = input("x", test.shape);
    const Symbol scale = parameter("scale", Tensor::zeros(test.parameter()));
    const Symbol y = make_node(test.op(), test.options(), {x, scale, scale});
    Executor executor(Model({x}, {y, gradients({y}, {scale})[0]}), {.device = device()});
    EXPECT_THAT(executor.run(Tensor::zeros(test.shape, DType::float32))[1].to_doubles(),
                testing::Each(0));
  }
}

TEST_P(Norms, TakeAVastBatchOfEmptySamples) {
  const Symbol x = input("x", {Index{1} << 50, 2, 0});
  const Symbol scale = parameter("scale", full({2}, 1));
  const Symbol y = batch_norm_training(x, scale, scale);
  Executor executor(Model({x}, gradients({y}, {scale}, {x})), {.device = device()});
  EXPECT_THAT(executor.run(Tensor::zeros(x.type().concrete()))[0].to_doubles(), ElementsAre(0, 0));
}

using Function = std::function<Symbol(const std::vector<Symbol>&)>;

/// Compares the gradient with a central difference along a random direction, for each input.
void check_gradients(const std::vector<Dims>& shapes, const Function& function) {
  Random random(1);
  std::vector<Symbol> inputs;
  std::vector<Tensor> values;
  for (const Dims& shape : shapes) {
    inputs.push_back(input("x" + std::to_string(inputs.size()), shape, DType::float64));
    values.push_back(random_tensor(random, {shape, DType::float64}, 0.5, 2));
  }
  const Symbol y = function(inputs);
  const Symbol loss = sum(y * random_tensor(random, y.type().concrete()));
  const std::vector<Tensor> found = Executor(Model(inputs, gradients({loss}, inputs))).run(values);
  Executor executor(Model(inputs, {loss}));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor direction = random_tensor(random, values[i].type());
    const auto loss_at = [&](double step) {
      std::vector<Tensor> moved = values;
      moved[i] = values[i] + direction * step;
      return executor.run(moved)[0].to_doubles()[0];
    };
    EXPECT_NEAR(sum(found[i] * direction).to_doubles()[0], (loss_at(1e-5) - loss_at(-1e-5)) / 2e-5,
                1e-6)
        << y.node().label() << ", input " << i;
  }
}

TEST(NormGradients, MatchFiniteDifferences) {
  const Dims x{3, 4, 5}, c{4};
  check_gradients({x, c, c, c, c},
                  [](auto& in) { return batch_norm(in[0], in[1], in[2], in[3], in[4]); });
  check_gradients({x, c, c}, [](auto& in) { return batch_norm_training(in[0], in[1], in[2]); });
  check_gradients({x, c, c}, [](auto& in) { return instance_norm(in[0], in[1], in[2]); });
  check_gradients({x, c, c},
                  [](auto& in) { return group_norm(in[0], in[1], in[2], {.groups = 2}); });
  check_gradients({x, {5}, {5}}, [](auto& in) {
    const Symbol y = layer_norm(in[0], in[1], in[2]);
    return y + y.sibling(1) * y.sibling(2);
  });
  check_gradients({x},
                  [](auto& in) { return local_response_norm(in[0], {.size = 2, .alpha = 1}); });
}

TEST(LocalResponseNorm, AnEvenWindowReachesFurtherUp) {
  const Tensor x = Tensor::from<double>({1, 3, 1}, {1, 2, 3});
  for (const double beta : {0.5, 0.75, 0.3}) {
    const Tensor y = local_response_norm(x, {.size = 2, .alpha = 2, .beta = beta, .bias = 3});
    EXPECT_LT(relative_error(y.to_doubles(), {1 / std::pow(8, beta), 2 / std::pow(16, beta),
                                              3 / std::pow(12, beta)}),
              1e-14);
  }
}

/// A BatchNorm's Variables.
struct Layer {
  Layer(Random& random, const std::string& name, Index channels, DType dtype = DType::float32)
      : scale(parameter(name + ".scale", random_tensor(random, {{channels}, dtype}))),
        bias(parameter(name + ".bias", random_tensor(random, {{channels}, dtype}))),
        mean(buffer(name + ".mean", random_tensor(random, {{channels}, dtype}))),
        variance(buffer(name + ".variance", random_tensor(random, {{channels}, dtype}, 1, 2))) {}

  Symbol operator()(const Symbol& x) const { return batch_norm(x, scale, bias, mean, variance); }

  Symbol scale, bias, mean, variance;
};

Tensor value_of(const Symbol& variable) { return variable.node().variable->value().clone(); }

std::vector<std::string> profiled_ops(const Executor& executor) {
  std::vector<std::string> ops;
  for (const ProfileEntry& entry : executor.profile()) ops.push_back(entry.op);
  return ops;
}

TEST_P(Norms, BatchNormEvaluatesWithItsRunningStatistics) {
  for (const DType dtype : {DType::float32, DType::float16}) {
    Random random(2);
    const Layer layer(random, "norm", 5, dtype);
    const double far = dtype == DType::float16 ? 100 : 0;
    layer.mean.node().variable->assign(value_of(layer.mean) + far);
    const Tensor values = random_tensor(random, {{2, 5, 7}, dtype}, far - 1, far + 1);
    const auto wide = [](const Symbol& variable) {
      return reshape(cast(value_of(variable), DType::float64), {5, 1});
    };
    const Tensor expected = (cast(values, DType::float64) - wide(layer.mean)) /
                                sqrt(wide(layer.variance) + 1e-5) * wide(layer.scale) +
                            wide(layer.bias);

    const Symbol x = input("x", {"batch", 5, 7}, dtype);
    Executor executor(Model({x}, {layer(x)}), {.device = device(), .profile = true});
    EXPECT_LT(relative_error(executor.run(values)[0].to_doubles(), expected.to_doubles()),
              tolerance_of(dtype));
    EXPECT_EQ(profiled_ops(executor)[0] == "BatchNorm", dtype == DType::float16);
  }
}

TEST_P(Norms, TrainingMovesTheRunningStatisticsUnlessFrozen) {
  const Symbol x = input("x", {"batch", 1});
  Random random(3);
  const Layer layer(random, "norm", 1);
  const double mean = value_of(layer.mean).to_doubles()[0];
  const double variance = value_of(layer.variance).to_doubles()[0];
  const Symbol y = layer(x);
  for (const Symbol& kept : {layer.scale, layer.mean, layer.variance}) {
    const TrainingGraph frozen =
        in_training({y}, {.is_frozen = [&](auto& it) { return it.name() == kept.name(); }});
    EXPECT_TRUE(frozen.updates.empty() && frozen.outputs[0].is(y)) << kept.name();
  }

  const TrainingGraph training = in_training({y}, {});
  Executor executor(Model({x}, training.outputs, training.updates), {.device = device()});
  executor.run(Tensor::from<float>({3, 1}, {1, 2, 6}));
  EXPECT_NEAR(value_of(layer.mean).to_doubles()[0], 0.9 * mean + 0.1 * 3, 1e-6);
  EXPECT_NEAR(value_of(layer.variance).to_doubles()[0], 0.9 * variance + 0.1 * 7, 1e-6);
}

TEST_P(Norms, AFailedRunLeavesTheRunningStatistics) {
  Random random(4);
  const Layer layer(random, "norm", 3);
  const Symbol rows = input("rows", {2}, DType::int64);
  const TrainingGraph training =
      in_training({layer(gather(Symbol(random_tensor(random, {{4, 3}})), rows))}, {});
  const Tensor before = value_of(layer.mean);
  Executor executor(Model({rows}, training.outputs, training.updates), {.device = device()});
  EXPECT_THROW(executor.run(Tensor::from<Index>({2}, {1, 9})), Error);
  EXPECT_TRUE(same_bits(value_of(layer.mean), before));
}

/// The outputs and gradients of a residual block in training, on an input that lies channels-last.
Model residual_block(const Dims& shape) {
  Random random(5);
  const Layer first(random, "first", shape[3]), second(random, "second", shape[3]);
  const Symbol image = input("image", shape);
  const Symbol x = transpose(image, {0, 3, 1, 2});
  const Symbol y = transpose(relu(second(relu(first(x))) + x), {0, 2, 3, 1});
  const TrainingGraph training = in_training({y}, {});
  std::vector<Symbol> outputs =
      gradients(training.outputs, {image, first.scale, first.bias, second.scale}, {image});
  outputs.push_back(training.outputs[0]);
  return Model({image}, outputs, training.updates);
}

TEST_P(Norms, TrainingTakesInTheResidualAndTheRelus) {
  Random random(6);
  const Tensor image = random_tensor(random, {{2, 12, 11, 19}});
  const Model model = residual_block(image.shape());
  const std::vector<Tensor> plain = Executor(model, {.optimize = false}).run(image);
  Executor executor(model, {.device = device(), .profile = true});
  const std::vector<Tensor> fused = executor.run(image);
  for (std::size_t i = 0; i < plain.size(); ++i) {
    EXPECT_LT(relative_error(fused[i].to_doubles(), plain[i].to_doubles()), 1e-5) << i;
  }
  // The one ReLU gradient that is left also feeds the shortcut.
  EXPECT_THAT(
      profiled_ops(executor),
      ElementsAre("BatchNormTraining", "CheckRange", "CheckRange", "NormApply", "BatchNormTraining",
                  "NormApply", "CheckRange", "CheckRange", "UnaryBackward", "NormBackward",
                  "NormBackward", "Add", "UpdateRunningStatistics", "UpdateRunningStatistics"));
}

TEST_P(Norms, GroupAndLayerNormFollowTheirInputsOrder) {
  Random random(7);
  const Symbol image = input("image", {2, 3, 5, 4});
  const Symbol scale = parameter("scale", random_tensor(random, {{4}}));
  Symbol y = group_norm(transpose(image, {0, 3, 1, 2}), scale, scale, {.groups = 2});
  y = transpose(layer_norm(transpose(y, {2, 0, 3, 1}), scale, scale), {1, 0, 2, 3});
  const Model model({image}, gradients({y}, {image, scale}, {y}));
  const Tensor values = random_tensor(random, image.type().concrete());
  const std::vector<Tensor> plain = Executor(model, {.optimize = false}).run(values);
  Executor executor(model, {.device = device(), .profile = true});
  const std::vector<Tensor> arranged = executor.run(values);
  for (const std::size_t i : {0, 1}) {
    EXPECT_LT(relative_error(arranged[i].to_doubles(), plain[i].to_doubles()), 1e-5);
  }
  EXPECT_THAT(profiled_ops(executor), testing::Not(testing::Contains("Transpose")));
}

TEST(LayerNorm, IsFoundWhereItIsSpeltOut) {
  Random random(9);
  const Symbol x = input("x", {3, 5, 5});
  const Tensor values = random_tensor(random, x.type().concrete());
  const auto ops_for = [&](Index axis, const Dims& scale_shape) {
    const ReduceOptions along{.axes = {axis}, .keepdims = true};
    const Symbol centred = x - mean(x, along);
    const Symbol y = centred / sqrt(mean(power(centred, 2), along) + 0.1);
    const Model model({x},
                      {y * random_tensor(random, {scale_shape}) + random_tensor(random, {{5}})});
    Executor executor(model, {.profile = true});
    const Tensor expected = Executor(model, {.optimize = false}).run(values)[0];
    EXPECT_LT(relative_error(executor.run(values)[0].to_doubles(), expected.to_doubles()), 1e-6);
    return profiled_ops(executor);
  };
  EXPECT_THAT(ops_for(-1, {5}), ElementsAre("LayerNorm"));
  EXPECT_GT(ops_for(-1, {5, 1}).size(), 1);
  EXPECT_THAT(ops_for(1, {5}), testing::Not(testing::Contains("LayerNorm")));
}

TEST(NormThreads, DoNotChangeABit) {
  Random random(8);
  for (const Case& test : std::vector<Case>{{Kind::batch, {4, 700, 24, 1}},
                                            {Kind::group, {2, 1, 12, 3000}, 2},
                                            {Kind::layer, {1, 700, 1, 96}}}) {
    const Symbol x = input("x", test.shape);
    const Symbol scale = parameter("scale", random_tensor(random, test.parameter()));
    const Symbol y = make_node(test.op(), test.options(), {x, scale, scale});
    const Model model({x}, gradients({y}, {x, scale}, {y}));
    const Tensor values = random_tensor(random, {test.shape});
    const std::vector<Tensor> alone = Executor(model, {.threads = 1}).run(values);
    const std::vector<Tensor> shared = Executor(model, {.threads = 3}).run(values);
    EXPECT_TRUE(same_bits(alone[0], shared[0]) && same_bits(alone[1], shared[1]))
        << test.op().name();
  }
}

TEST(NormInference, KeepsWhatIsKnownAndNamesWhatIsWrong) {
  const Symbol c = input("c", {6});
  const Symbol x = input("x", {"batch", 6, Dim()});
  EXPECT_EQ(group_norm(x, c, c, {.groups = 3}).sibling(1).shape(), (Shape{"batch", 3}));
  EXPECT_FALSE(layer_norm(input("any", Shape::of_unknown_rank()), c, c).shape().has_rank());
  EXPECT_EQ(
      batch_norm_training(input("last", Shape(Dims{2, 5, 6}, "NWC")), c, c).sibling(1).shape(),
      Shape{6});

  EXPECT_THAT([&] { group_norm(x, c, c, {.groups = 4}); },
              FailsWith("6 channels", "4 equal groups"));
  EXPECT_THAT([&] { batch_norm(x, c, c, c, input("v", {5})); },
              FailsWith("variance", "(6)", "(5)"));
  EXPECT_THAT([&] { instance_norm(x, c, c, {.axis = 0}); }, FailsWith("samples"));
  EXPECT_THAT([&] { layer_norm(x, c, c, {.axis = 1}); }, FailsWith("scale", "(6, ?)"));
  EXPECT_THAT([&] { layer_norm(x, c, c, {.epsilon = -1}); }, FailsWith("epsilon", "-1"));
  EXPECT_THAT([&] { local_response_norm(x, {.size = 0}); }, FailsWith("size"));
}

}  // namespace
}  // namespace tarn::test
