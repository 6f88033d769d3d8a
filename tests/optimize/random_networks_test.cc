// Random networks give the same results with and without optimisation.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tarn/graph/training.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/gradients.h"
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

/// The largest difference, over the largest element of its output or over 1 if that is more.
double worst_difference(const std::vector<Tensor>& found, const std::vector<Tensor>& wanted) {
  double worst = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    EXPECT_EQ(found[i].type(), wanted[i].type());
    const std::vector<float> a = found[i].to_vector<float>();
    const std::vector<float> b = wanted[i].to_vector<float>();
    float scale = 1;
    float difference = 0;
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (!std::isfinite(a[j] - b[j])) return HUGE_VAL;
      scale = std::max(scale, std::abs(b[j]));
      difference = std::max(difference, std::abs(a[j] - b[j]));
    }
    worst = std::max(worst, double{difference / scale});
  }
  return worst;
}

class RandomNetworks : public OnEveryTarget {
 protected:
  template <class MakeModel>
  void compare(const MakeModel& make_model) {
    if (is_stand_in(device())) GTEST_SKIP() << "convolutions need cuDNN";
    for (const std::uint64_t seed : seeds(200)) {
      const RandomNetwork network = random_network(seed);
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + network.description);
      const Model model = make_model(network);
      Executor optimized(model, {.device = device()});
      Executor plain(model, {.device = device(), .optimize = false});
      // A rounding error can tip a ReLU or a maximum, and with it a gradient. A fault shows on
      // other inputs too.
      constexpr double tolerance = 1e-4;
      Random random(seed);
      double difference = HUGE_VAL;
      for (int attempt = 0; attempt < 3 && difference > tolerance; ++attempt) {
        const Tensor x = random_tensor(random, {network.sizes});
        difference = worst_difference(optimized.run(x), plain.run(x));
      }
      EXPECT_LE(difference, tolerance);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, RandomNetworks, testing::ValuesIn(all_targets()), target_test_name);

TEST_P(RandomNetworks, Evaluate) {
  compare([](const RandomNetwork& network) { return Model({network.input}, network.outputs); });
}

TEST_P(RandomNetworks, GiveTheGradientOfTheirInput) {
  compare([](const RandomNetwork& network) {
    return Model({network.input}, with_gradients(network.outputs, {network.input}));
  });
}

TEST_P(RandomNetworks, Train) {
  compare([](const RandomNetwork& network) {
    std::vector<Symbol> sources{network.input};
    std::vector<Symbol> updates;
    const Model evaluation({network.input}, network.outputs);
    for (const Symbol& variable : evaluation.variables()) {
      if (!variable.node().variable->is_trainable()) continue;
      sources.push_back(variable);
      updates.push_back(touch(variable));
    }
    const TrainingGraph graph =
        in_training(network.outputs, {.random_key = Tensor::from<std::int64_t>({2}, {7, 1})});
    updates.insert(updates.end(), graph.updates.begin(), graph.updates.end());
    return Model({network.input}, with_gradients(graph.outputs, sources), updates);
  });
}

}  // namespace
}  // namespace tarn::test
