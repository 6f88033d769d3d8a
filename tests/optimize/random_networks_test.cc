// Random networks give the same results with and without optimisation.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tarn/graph/training.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/optimize/random_network.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

/// Claims to write its input, so that weights are not folded, as in a training step.
Symbol touch(const Symbol& variable) {
  static const Op* const op = [] {
    const auto prepare = [](const KernelSpec&) { return Kernel(); };
    return &default_registry()
                .add("Touch", "")
                .set<FInferShape>([](const InferContext&) { return std::vector{Shape()}; })
                .set<FMutateInputs>({0})
                .set<FCompute<Cpu>>(prepare)
                .set<FCompute<Gpu>>(prepare);
  }();
  return make_node(*op, {}, {variable});
}

std::vector<Symbol> with_gradients(std::vector<Symbol> outputs,
                                   const std::vector<Symbol>& sources) {
  // Uneven seeds, because even ones would hide a gradient that lies in the wrong order.
  std::vector<Symbol> seeds;
  for (const Symbol& output : outputs) seeds.push_back(cos(output));
  for (const Symbol& gradient : gradients(outputs, sources, seeds)) outputs.push_back(gradient);
  return outputs;
}

double largest_in(const Tensor& x) {
  return x.size() == 0 ? 0 : max(abs(cast(x, DType::float64))).to_doubles()[0];
}

/// The largest difference, over the largest element of its output or over 1 if that is more.
double worst_difference(const std::vector<Tensor>& found, const std::vector<Tensor>& wanted) {
  double worst = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_EQ(found[i].shape(), wanted[i].shape());
    EXPECT_EQ(found[i].type().layout, wanted[i].type().layout);
    const double difference =
        largest_in(cast(found[i], DType::float64) - cast(wanted[i], DType::float64));
    if (!std::isfinite(difference)) return HUGE_VAL;
    worst = std::max(worst, difference / std::max(largest_in(wanted[i]), 1.0));
  }
  return worst;
}

Model evaluating(const RandomNetwork& network) { return Model({network.input}, network.outputs); }

Model differentiating(const RandomNetwork& network) {
  return Model({network.input}, with_gradients(network.outputs, {network.input}));
}

Model training(const RandomNetwork& network) {
  std::vector<Symbol> sources{network.input};
  std::vector<Symbol> updates;
  const Model evaluation = evaluating(network);
  for (const Symbol& variable : evaluation.variables()) {
    if (!variable.node().variable->is_trainable()) continue;
    sources.push_back(variable);
    updates.push_back(touch(variable));
  }
  const TrainingGraph graph =
      in_training(network.outputs, {.random_key = Tensor::from<std::int64_t>({2}, {7, 1})});
  updates.insert(updates.end(), graph.updates.begin(), graph.updates.end());
  return Model({network.input}, with_gradients(graph.outputs, sources), updates);
}

struct Comparison {
  Model (*make_model)(const RandomNetwork&);
  RandomNetwork (*make_network)(std::uint64_t, DType) = random_network;
  int count = 150;
  DType dtype = DType::float32;
  /// Of the network that runs as it was written.
  DType plain_dtype = dtype;
  double tolerance = 1e-4;
};

class RandomNetworks : public OnEveryTarget {
 protected:
  static void compare(const Comparison& comparison) {
    if (is_stand_in(device())) GTEST_SKIP() << "the stand-in has no cuBLAS";
    for (const std::uint64_t seed : seeds(comparison.count)) {
      const RandomNetwork network = comparison.make_network(seed, comparison.dtype);
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + network.description +
                   to_string(network.sizes));
      EXPECT_NO_THROW(compare_one(comparison, network, seed));
    }
  }

 private:
  static void compare_one(const Comparison& comparison, const RandomNetwork& network,
                          std::uint64_t seed) {
    const Model model = comparison.make_model(network);
    Executor optimized(model, {.device = device(), .threads = 1});
    Executor plain(comparison.make_model(comparison.make_network(seed, comparison.plain_dtype)),
                   {.device = device(), .threads = 1, .optimize = false});
    // A rounding error can tip a ReLU or a maximum, and with it a gradient. A fault shows on
    // other inputs too.
    Random random(seed);
    double difference = HUGE_VAL;
    Tensor x;
    std::vector<Tensor> found;
    for (int attempt = 0; attempt < 3 && difference > comparison.tolerance; ++attempt) {
      x = random_tensor(random, {network.sizes, comparison.dtype});
      found = optimized.run(x);
      difference = worst_difference(found, plain.run(cast(x, comparison.plain_dtype)));
    }
    EXPECT_LE(difference, comparison.tolerance);
    Executor shared(model, {.device = device(), .threads = 3});
    EXPECT_TRUE(std::ranges::equal(shared.run(x), found, same_bits));
  }
};

INSTANTIATE_TEST_SUITE_P(, RandomNetworks, testing::ValuesIn(all_targets()), target_test_name);

// Float64 has convolutions and products of its own.
TEST_P(RandomNetworks, Evaluate) {
  compare({.make_model = evaluating, .plain_dtype = DType::float64});
}

TEST_P(RandomNetworks, GiveTheGradientOfTheirInput) { compare({differentiating}); }

TEST_P(RandomNetworks, Train) { compare({training}); }

TEST_P(RandomNetworks, MayBeAnyExpression) {
  compare({.make_model = evaluating, .make_network = random_expression, .count = 150});
  compare({.make_model = training, .make_network = random_expression, .count = 150});
}

TEST_P(RandomNetworks, TakeOtherElementTypes) {
  compare({.make_model = training, .count = 30, .dtype = DType::float64, .tolerance = 1e-10});
  compare({.make_model = evaluating, .count = 30, .dtype = DType::float16, .tolerance = 1e-2});
}

}  // namespace
}  // namespace tarn::test
