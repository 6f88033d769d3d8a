// Executors that share one model. scripts/check-threads runs these under ThreadSanitizer.

#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <latch>
#include <thread>

#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

constexpr int thread_count = 4;

/// Its weights are folded and packed, and its larger input is enough to wake a team of threads.
Model network() {
  Random random(1);
  const auto weights = [&](const char* name, const Dims& shape) {
    return parameter(name, random_tensor(random, {shape}, 0.1, 0.5));
  };
  const Symbol x = input("x", {"batch", 16, 32, 32});
  const Symbol statistic = weights("statistic", {16});
  Symbol h = conv(x, weights("full", {16, 16, 3, 3}), {.pad = {1, 1}});
  h = relu(batch_norm(h, statistic, statistic, statistic, statistic)) + x;
  h = conv(max_pool(h, {3, 3}, {2, 2}), weights("depthwise", {16, 1, 3, 3}), {.groups = 16});
  const Symbol y = matmul(mean(h, {.axes = {2, 3}}), weights("head", {16, 10}));
  return Model({x}, {y, log_softmax(y), gradients({y}, {x})[0]});
}

bool all_same(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, same_bits);
}

class Threads : public testing::Test {
 protected:
  Threads() {
    Random random(2);
    for (const std::int64_t batch : {1, 4}) {
      inputs_.push_back(random_tensor(random, {{batch, 16, 32, 32}}));
      // From a model of their own, so that the threads find nothing folded yet.
      expected_.push_back(Executor(network(), {.threads = 1}).run(inputs_.back()));
    }
  }

  template <class Work>
  static void on_each_thread(const Work& work) {
    std::latch start(thread_count);
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] {
        start.arrive_and_wait();
        work(thread);
      });
    }
  }

  /// Binds, runs and drops plans, and makes an eager call.
  void use_model(int thread) const {
    Executor executor(model_, {.threads = 2, .plan_cache_bytes = 0});
    for (int turn = 0; turn < 3; ++turn) {
      const auto which = static_cast<std::size_t>((thread + turn) % 2);
      const std::vector<Tensor> outputs = executor.run(inputs_[which]);
      EXPECT_TRUE(all_same(outputs, expected_[which]));
      EXPECT_TRUE(same_bits(log_softmax(outputs[0]), expected_[which][1]));
    }
  }

  const Model model_ = network();
  std::vector<Tensor> inputs_;
  std::vector<std::vector<Tensor>> expected_;
};

TEST_F(Threads, ExecutorsShareAModel) {
  on_each_thread([&](int thread) { use_model(thread); });
}

TEST_F(Threads, ExecutorsWorkInsideTheCallersParallelRegion) {
  const int usual_levels = omp_get_max_active_levels();
  for (const int levels : {1, 2}) {
    omp_set_max_active_levels(levels);
#pragma omp parallel for num_threads(2)
    for (int thread = 0; thread < 2; ++thread) use_model(thread);
  }
  omp_set_max_active_levels(usual_levels);
}

TEST_F(Threads, ARunSeesAWeightFromBeforeOrAfterAnotherThreadAssignsIt) {
  Variable& head = model_.variable("head");
  const std::array choices{head.value(), head.value() * 2};
  const Tensor& first = expected_[0][0];
  on_each_thread([&](int thread) {
    Executor executor(model_, {.threads = 1});
    for (std::size_t turn = 0; turn < 4; ++turn) {
      if (thread == 0) head.assign(choices[turn % 2]);
      const Tensor y = executor.run(inputs_[0])[0];
      EXPECT_TRUE(same_bits(y, first) || same_bits(y, first * 2));
    }
  });
  EXPECT_TRUE(same_bits(Executor(model_).run(inputs_[0])[0], first * 2));
}

TEST_F(Threads, GraphsThatShareNodesAreDroppedAtOnce) {
  std::vector<Symbol> tails;
  {
    Symbol trunk = input("x", {1});
    for (int i = 0; i < 100; ++i) trunk = relu(trunk);
    for (int thread = 0; thread < thread_count; ++thread) tails.push_back(relu(trunk));
  }
  on_each_thread([&](int thread) {
    const Symbol tail = std::move(tails.data()[thread]);
    EXPECT_EQ(Graph({tail}).nodes().size(), 102U);
  });
}

}  // namespace
}  // namespace tarn::test
