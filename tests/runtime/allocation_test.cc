#include <gtest/gtest.h>

#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/pooling_plan.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/runtime/allocations.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

/// Every family of operators, forward and backward.
Model small_network(Random& random) {
  const auto weights = [&](const char* name, const Dims& shape) {
    return parameter(name, random_tensor(random, {shape}));
  };
  const Symbol x = input("x", {"batch", 3, 32, 32});
  const Symbol filters = weights("filters", {8, 3, 3, 3});
  Symbol h = max_pool(relu(conv(x, filters, {.pad = {1, 1}})), {3, 3}, {2, 2}, {1, 1});
  h = h - global_pool(h, PoolType::avg) * mean(h, {.axes = {1}, .keepdims = true});
  h = pool(to_layout(h, "NHWC"), {.type = PoolType::lp, .output_size = {5, 5}});
  const Symbol scores = softmax(matmul(flatten(h), weights("dense", {200, 10})));
  const std::vector<Symbol> slopes = gradients({log(scores)}, {x, filters});
  return Model({x}, {scores, slopes[0], slopes[1]});
}

TEST(Allocation, AWarmRunAllocatesOnlyItsOutputs) {
  Random random(1);
  Executor executor(small_network(random), {.threads = 2});
  // The second is large enough for threads.
  const std::array small{random_tensor(random, {{1, 3, 32, 32}})};
  const std::array large{random_tensor(random, {{40, 3, 32, 32}})};
  const std::vector<Tensor> small_outputs = executor.run(small);
  const std::vector<Tensor> large_outputs = executor.run(large);

  EXPECT_EQ(allocations_of([&] {
              for (int i = 0; i < 2; ++i) {
                executor.run_into(small, small_outputs);
                executor.run_into(large, large_outputs);
              }
            }),
            0);
  const int for_outputs = allocations_of([&] {
    std::vector<Tensor> outputs(large_outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = Tensor::empty(large_outputs[i].type());
  });
  EXPECT_GT(for_outputs, 0);
  EXPECT_EQ(allocations_of([&] { executor.run(large); }), for_outputs);
}

TEST(Allocation, AWarmPoolingPlanAllocatesNothing) {
  Random random(2);
  const Tensor x = random_tensor(random, {{4, 8, 50, 50}, DType::float16});
  PoolingPlan plan({.kernel = {7, 7}}, x.type(), {.threads = 2});
  const Tensor y = Tensor::empty(plan.output_type());
  const Tensor workspace = Tensor::empty(plan.workspace_type());
  const Tensor dx = Tensor::zeros(x.type());
  const auto both_ways = [&] {
    plan.forward(x, y, workspace);
    plan.backward(y, workspace, dx);
    plan.backward(y, x, y, dx, Request::add);
  };
  both_ways();
  EXPECT_EQ(allocations_of(both_ways), 0);
}

}  // namespace
}  // namespace tarn::test
