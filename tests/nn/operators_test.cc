// The optimiser and loss kernels, against the formulas in plain doubles.

#include <cmath>
#include <limits>

#include "tarn/ops/loss.h"
#include "tarn/ops/optimizer.h"
#include "tarn/ops/rearrange.h"
#include "tarn/runtime/executor.h"
#include "tests/nn/naive_optimizer.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

TARN_SUITE_ON_EVERY_TARGET(TrainingKernels);

double rounding_of(DType dtype) {
  return std::array{1e-6, 1e-14, 1e-3, 8e-3}.at(static_cast<std::size_t>(dtype));
}

void update(const nn::Optimizer& optimizer, const std::array<Tensor, 6>& x) {
  const auto run = [&]<class Kind>(const Kind& o) {
    if constexpr (!std::same_as<Kind, nn::Sgd>) {
      adam_update(x[0], x[1], x[2], x[3], x[4], x[5],
                  {o.beta1, o.beta2, o.epsilon, o.weight_decay, std::same_as<Kind, nn::AdamW>, 2});
    } else if (o.momentum == 0) {
      sgd_update(x[0], x[1], x[2], x[3], {0, false, o.weight_decay, 2});
    } else {
      sgd_update(x[0], x[1], x[2], x[3], x[4], {o.momentum, o.nesterov, o.weight_decay, 2});
    }
  };
  std::visit(run, optimizer);
}

TEST_P(TrainingKernels, UpdatesFollowTheFormulas) {
  Random random(1);
  for (const nn::Optimizer& optimizer : some_optimizers()) {
    for (const DType dtype : floating_dtypes) {
      const std::int64_t size = dtype == DType::float32 ? 12001 : draw(random, 1, 70);
      const TensorType precise{{size}, dtype == DType::float64 ? dtype : DType::float32};
      const Guarded weights(random_tensor(random, {{size}, dtype}), device());
      const Guarded first(Tensor::zeros(precise), device());
      const Guarded second(Tensor::zeros(precise), device());
      NaiveOptimizer naive(optimizer);
      for (int step = 1; step <= 3; ++step) {
        // One sign, so that Adam never divides one rounding error by another.
        const Guarded gradient(random_tensor(random, precise, 1, 3), device());
        std::vector<double> expected = weights.tensor().to_doubles();
        naive.step(expected, gradient.tensor().to_doubles(), 0.02 * step, 0.5);
        const Tensor controls = Tensor::from<double>({2}, {0.01 * step, 1.0 * step}).to(device());
        update(optimizer, {weights, gradient, controls, Tensor::scalar(0.5), first, second});
        ASSERT_THAT(weights.tensor().to_doubles(),
                    Pointwise(DoubleNear(rounding_of(dtype)), expected))
            << optimizer.index() << " " << to_string(dtype);
      }
    }
  }
}

struct Problem {
  std::int64_t outer, classes, inner;
  std::vector<double> logits, labels, weights;
  CrossEntropyOptions options;
};

/// The five outputs.
std::array<std::vector<double>, 5> naive_cross_entropy(const Problem& p) {
  std::vector<double> gradient(p.logits.size());
  double loss = 0, weight = 0, hits = 0, counted = 0;
  for (std::int64_t row = 0; row < p.outer * p.inner; ++row) {
    const auto label = std::llround(p.labels[row]);
    if (label == p.options.ignore) continue;
    const auto at = [&](auto c) {
      return (row / p.inner * p.classes + c) * p.inner + row % p.inner;
    };
    double total = 0;
    std::int64_t best = 0;
    for (std::int64_t c = 0; c < p.classes; ++c) {
      total += std::exp(p.logits[at(c)]);
      if (p.logits[at(c)] > p.logits[at(best)]) best = c;
    }
    double mass = 0;
    for (std::int64_t c = 0; c < p.classes; ++c) {
      const double smoothing = p.options.label_smoothing;
      const double target = p.weights[c] * (smoothing / p.classes + (c == label) * (1 - smoothing));
      loss -= target * std::log(std::exp(p.logits[at(c)]) / total);
      gradient[at(c)] -= target;
      mass += target;
    }
    for (std::int64_t c = 0; c < p.classes; ++c) {
      gradient[at(c)] += mass * std::exp(p.logits[at(c)]) / total;
    }
    weight += p.weights[label];
    hits += best == label;
    ++counted;
  }
  const double divisor = weight == 0 ? 1 : weight;
  for (double& slope : gradient) slope /= divisor;
  return {{{loss / divisor}, gradient, {weight}, {hits / std::max(counted, 1.0)}, {counted}}};
}

TEST_P(TrainingKernels, CrossEntropyFollowsTheFormula) {
  for (const std::uint64_t seed : seeds(40)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType dtype = pick(random, floating_dtypes);
    Problem p{draw(random, 1, 70),
              draw(random, 1, 75),
              pick(random, std::array{1, 1, 3}),
              {},
              {},
              {},
              {}};
    p.options.label_smoothing = pick(random, std::array{0.0, 0.2});
    if (draw(random, 0, 1) == 1) p.options.ignore = 0;
    const Guarded logits(random_tensor(random, {{p.outer, p.classes, p.inner}, dtype}, -4, 4),
                         device());
    const Guarded labels(random_tensor(random, {{p.outer, p.inner}, DType::int64}, 0, p.classes),
                         device());
    const Guarded weights(random_tensor(random, {{p.classes}, dtype}, 0.5, 2), device());
    std::vector<Tensor> inputs{logits, labels};
    if (draw(random, 0, 1) == 1) inputs.push_back(weights);
    p.logits = inputs[0].to_doubles();
    p.labels = inputs[1].to_doubles();
    p.weights = inputs.size() > 2 ? inputs[2].to_doubles() : std::vector<double>(p.classes, 1);

    const std::array<Guarded, 5> memory{
        Guarded(random_tensor(random, {{}, dtype}), device()),
        Guarded(random_tensor(random, inputs[0].type(), -0.01, 0.01), device()),
        Guarded(Tensor::scalar(1.0), device()), Guarded(Tensor::scalar(1.0), device()),
        Guarded(Tensor::scalar(1.0), device())};
    const std::vector<Tensor> outputs(memory.begin(), memory.end());
    auto expected = naive_cross_entropy(p);
    std::vector<Request> requests;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      requests.push_back(pick(random, std::array{Request::write, Request::add, Request::null}));
      const std::vector<double> old = outputs[i].to_doubles();
      if (requests[i] == Request::null) expected.at(i) = old;
      for (std::size_t k = 0; k < old.size() && requests[i] == Request::add; ++k) {
        expected.at(i)[k] += old[k];
      }
    }
    run_op_into(default_registry().at("CrossEntropy"), p.options, inputs, outputs, requests);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      double largest = 0.01;
      for (const double value : expected.at(i)) largest = std::max(largest, std::abs(value));
      ASSERT_THAT(outputs[i].to_doubles(),
                  Pointwise(DoubleNear(2 * rounding_of(dtype) * largest), expected.at(i)))
          << "output " << i;
    }
  }
}

TEST_P(TrainingKernels, CrossEntropyTakesExtremeLogitsAndRefusesBadLabels) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Tensor logits = Tensor::from<float>({1, 3}, {1000, -infinity, 900}).to(device());
  const auto loss_for = [&](std::int32_t label) {
    return cross_entropy(logits, Tensor::from({1}, {label}).to(device())).to_doubles()[0];
  };
  EXPECT_EQ(loss_for(0), 0);
  EXPECT_EQ(loss_for(1), infinity);
  EXPECT_EQ(loss_for(2), 100);
  EXPECT_THAT([&] { loss_for(3); }, FailsWith("label 3", "3 classes"));
  EXPECT_THAT([&] { loss_for(-1); }, FailsWith("label -1"));
}

TEST_P(TrainingKernels, CrossEntropyFollowsChannelsLast) {
  Random random(3);
  const Symbol x = input("x", {2, 3, 4, 5});
  const Tensor labels = random_tensor(random, {{2, 3, 4}, DType::int64}, 0, 5);
  const Symbol loss = cross_entropy(transpose(x, {0, 3, 1, 2}), labels);
  const Model model({x}, {loss, loss.sibling(CrossEntropyOutput::gradient)});
  const Tensor logits = random_tensor(random, {{2, 3, 4, 5}});
  const auto fast = Executor(model, {.device = device()}).run(logits);
  const auto plain = Executor(model, {.device = device(), .optimize = false}).run(logits);
  EXPECT_TRUE(same_bits(fast[0], plain[0]));
  EXPECT_TRUE(same_bits(fast[1], plain[1]));
}

TEST_P(TrainingKernels, CheckGradientFindsOneBadElementAnywhere) {
  for (const auto& [dtype, limit] :
       {std::pair{DType::float32, 0x1p64}, {DType::float64, 0x1p512}}) {
    // The larger size is shared between threads.
    for (const std::int64_t size : {19, 33'001}) {
      const auto check = [&](std::int64_t place, double value) {
        std::vector<double> values(size, 1);
        values[place] = value;
        check_gradient(Guarded(cast(Tensor::from({size}, values), dtype), device()).tensor());
      };
      EXPECT_NO_THROW(check(1, 0.999 * limit));
      EXPECT_THAT([&] { check(0, std::nan("")); }, FailsWith("holds NaN"));
      EXPECT_THAT([&] { check(size * 3 / 4, -limit); }, FailsWith("square is not finite"));
      EXPECT_THAT([&] { check(size - 1, -INFINITY); }, FailsWith("holds -inf"));
    }
  }
}

TEST_P(TrainingKernels, CheckRangePassesOnlyWhatIsInRange) {
  for (const DType dtype : floating_dtypes) {
    const Guarded good(tensor_of({{3}, dtype}, {0, 0.5, 1}), device());
    EXPECT_TRUE(
        same_bits(check_range(good.tensor(), {"a share", 0, 1}).to({}), good.tensor().to({})));
    EXPECT_THAT([&] { check_range(good.tensor(), {"a share", 0, 0.75}); },
                FailsWith("a share is 1", "0 to 0.75"));
    const Tensor bad = tensor_of({{2}, dtype}, {1, std::nan("")}).to(device());
    EXPECT_THAT([&] { check_range(bad); }, FailsWith("not finite", "NaN"));
  }
}

}  // namespace
}  // namespace tarn::test
