// Which kernels are left of the patterns that the passes know.

#include <gmock/gmock.h>

#include <limits>
#include <numbers>

#include "tarn/graph/rewrite.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/optimizer.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/support/expect_error.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

/// The operators that run for `y`. It also checks the result against that of the plain graph.
std::vector<std::string> kernels_of(const Symbol& x, const Symbol& y) {
  Random random(1);
  const Tensor given = random_tensor(random, x.type().concrete());
  const Model model({x}, {y});
  Executor executor(model, {.profile = true});
  EXPECT_THAT(executor.run(given)[0].to_doubles(),
              testing::Pointwise(testing::DoubleNear(1e-6),
                                 Executor(model, {.optimize = false}).run(given)[0].to_doubles()));
  std::vector<std::string> ops;
  for (const ProfileEntry& entry : executor.profile()) ops.push_back(entry.op);
  return ops;
}

TEST(Layouts, TransposesAroundAPoolingCancel) {
  const Symbol x = input("x", {2, 9, 8, 5});
  const Symbol y = transpose(max_pool(transpose(x, {0, 3, 1, 2}), {2, 2}), {0, 2, 3, 1});
  EXPECT_THAT(kernels_of(x, y), ElementsAre("Pooling"));
  EXPECT_TRUE(Executor(Model({x}, {y})).prepare({x.type().concrete()}).outputs[0].layout.empty());
  EXPECT_THAT(kernels_of(x, gradients({y}, {x})[0]), Not(Contains("Transpose")));
}

TEST(Layouts, ReductionsFollowTheirInputUnlessPositionsWouldChange) {
  const Symbol x = input("x", {2, 9, 8, 5});
  const Symbol first = transpose(x, {0, 3, 1, 2});
  EXPECT_THAT(kernels_of(x, mean(first, {.axes = {2, 3}})), ElementsAre("ReduceMean"));
  EXPECT_THAT(kernels_of(x, argmax(first, {.axes = {1}})), ElementsAre("ArgMax"));
  EXPECT_THAT(kernels_of(x, argmax(first)), ElementsAre("Transpose", "ArgMax"));
  EXPECT_THAT(kernels_of(x, sum(first, {.axes = {2}})), ElementsAre("ReduceSum", "Transpose"));
}

TEST(Layouts, IndicesStayLogical) {
  const Symbol x = input("x", {2, 4, 6, 3});
  const Symbol indices = max_pool(transpose(x, {0, 3, 1, 2}), {2, 2}).sibling(1);
  EXPECT_THAT(kernels_of(x, indices), ElementsAre("Pooling", "Transpose"));
}

TEST(Layouts, AGradientThatNamesALayoutReadsTheWorkspaceInItsOrder) {
  Random random(3);
  const Symbol x = input("x", {2, 4, 6, 3});
  const Symbol y = max_pool(transpose(x, {0, 3, 1, 2}), {2, 2});
  const Symbol dy = to_layout(Symbol(random_tensor(random, y.type().concrete())), Layout("NCHW"));
  EXPECT_THAT(kernels_of(x, gradients({y}, {x}, {dy})[0]), Contains("MaxPoolingBackward"));
}

TEST(Layouts, ARuleMayReadOneValueInTwoOrders) {
  const Symbol x = input("x", {2, 3});
  const Symbol turned = transpose(cast(x + 1, DType::int64), {1, 0});
  EXPECT_THAT(kernels_of(x, gather(turned, turned, 1)), Contains("Gather"));
}

TEST(Simplification, KeepsTheCopyThatAnUpdateReadsOfWhatAnotherWrites) {
  const Symbol controls = Tensor::from<double>({2}, {1, 1});
  const Symbol one = Tensor::scalar(1.0);
  const Symbol a = parameter("a", Tensor::from({1, 1}, {5.f}));
  const Symbol b = parameter("b", Tensor::from({1, 1}, {3.f}));
  const Model model({}, {},
                    {sgd_update(a, transpose(b, {1, 0}), controls, one),
                     sgd_update(b, concat({a}, 0), controls, one)});
  Executor(model).run();
  EXPECT_THAT(model.variable("a").value().to_doubles(), ElementsAre(2));
  EXPECT_THAT(model.variable("b").value().to_doubles(), ElementsAre(-2));
}

TEST(Simplification, TakesInAPadAroundNothing) {
  const Symbol x = input("x", {1, 2, 0});
  const Symbol padded = pad(x, {.before = {2}, .after = {2}, .axes = {2}});
  EXPECT_NO_THROW(kernels_of(x, avg_pool(padded, {2})));
  EXPECT_NO_THROW(kernels_of(x, conv(padded, Tensor::zeros({3, 2, 2}, DType::float32)) + 1));
}

TEST(Simplification, FoldsAPadIntoAPoolingOnlyWhereTheResultIsTheSame) {
  const Symbol x = input("x", {1, 2, 5});
  const auto padded_pool = [&](Scalar value, std::int64_t margin, const PoolOptions& options) {
    return kernels_of(
        x, pool(pad(x, {.before = {margin}, .after = {1}, .axes = {2}, .value = value}), options));
  };
  const auto folded = ElementsAre("Pooling");
  const auto kept = ElementsAre("Pad", "Pooling");
  const double lowest = -std::numeric_limits<double>::infinity();
  EXPECT_THAT(padded_pool(0, 1, {.type = PoolType::avg, .kernel = {3}, .count_include_pad = false}),
              folded);
  EXPECT_THAT(padded_pool(0, 4, {.type = PoolType::sum, .kernel = {2}, .pad = {1}}), folded);
  EXPECT_THAT(padded_pool(lowest, 2, {.kernel = {3}, .stride = {2}}), folded);
  EXPECT_THAT(padded_pool(0, 1, {.kernel = {2}}), kept);
  EXPECT_THAT(padded_pool(1, 1, {.type = PoolType::avg, .kernel = {2}}), kept);
  EXPECT_THAT(
      padded_pool(0, 1,
                  {.type = PoolType::avg, .kernel = {3}, .pad = {1}, .count_include_pad = false}),
      kept);

  // A window of padding alone gives -inf, where an empty one gives the lowest finite value.
  const Symbol y =
      max_pool(pad(x, {.before = {2}, .after = {0}, .axes = {2}, .value = lowest}), {2});
  EXPECT_EQ(Executor(Model({x}, {y})).run(Tensor::zeros(x.type().concrete()))[0].to_doubles()[0],
            lowest);
}

TEST(Simplification, FindsActivationsThatAreSpelledOut) {
  const Symbol x = input("x", {3, 40});
  const Symbol gate = erf(x / std::numbers::sqrt2) + 1;
  EXPECT_THAT(kernels_of(x, x * gate * 0.5), ElementsAre("Gelu"));
  EXPECT_THAT(kernels_of(x, gate * (0.5 * x)), ElementsAre("Gelu"));
  EXPECT_THAT(kernels_of(x, x * gate * 0.501), ElementsAre("Chain"));
  EXPECT_THAT(kernels_of(x, sigmoid(x) * x), ElementsAre("Silu"));
  EXPECT_THAT(kernels_of(x, x * hard_sigmoid(x, {.alpha = 1.0 / 6})), ElementsAre("HardSwish"));
  EXPECT_THAT(kernels_of(x, x * hard_sigmoid(x)), ElementsAre("Chain"));
}

TEST(Fusion, ChainsTakeInOnlyValuesThatNothingElseReads) {
  Random random(2);
  const Symbol x = input("x", {3, 5, 70, 33});
  const Tensor by_channel = random_tensor(random, {{5, 1, 1}});
  const Tensor by_column = random_tensor(random, {{33}});
  const Symbol y = relu(x * by_channel + by_column);
  EXPECT_THAT(kernels_of(x, tanh(y * y) - abs(x)), ElementsAre("Chain"));
  EXPECT_THAT(kernels_of(x, y - max(y)), ElementsAre("Chain", "ReduceMax", "Sub"));
}

TEST(Fusion, AReluBeforeAMaxPoolIsNotKeptForBackward) {
  const Symbol x = input("x", {1, 4, 64, 64});
  const Symbol y = max_pool(relu(x), {2, 2});
  EXPECT_EQ(kernels_of(x, gradients({y}, {x}, {y})[0]).back(), "MaxPoolingBackward");
}

TEST(Widening, RoundsHalvesOnlyWhereARegionEndsOrTheGraphSaysSo) {
  const auto result = [](const auto& between) {
    const Symbol x = input("x", {1, 1}, DType::float16);
    const Symbol y = between(matmul(x, tensor_of({{1, 1}, DType::float16}, {3}))) - 3072;
    return Executor(Model({x}, {y}))
        .run(tensor_of({{1, 1}, DType::float16}, {1025}))[0]
        .to_doubles();
  };
  // The product, 3075, lies between two float16 numbers.
  EXPECT_THAT(result([](const Symbol& y) { return flatten(relu(y)); }), ElementsAre(3));
  EXPECT_THAT(result([](const Symbol& y) { return cast(cast(y, DType::float32), DType::float16); }),
              ElementsAre(4));
  const auto empty_window = [](const Symbol& y) {
    return slice(pool(reshape(y, {1, 1, 1}), {.kernel = {1}, .pad = {1}}), 2, 0, 1) / 2048 + 3072;
  };
  EXPECT_THAT(result(empty_window), ElementsAre(-32));
}

TEST(Scheduling, WeightGradientsDoNotKeepEveryLayersGradientAlive) {
  const Symbol x = input("x", {4096, 16});
  std::vector<Symbol> weights;
  Symbol y = x;
  for (int layer = 0; layer < 20; ++layer) {
    weights.push_back(parameter(std::to_string(layer), Tensor::zeros({16, 16}, DType::float32)));
    y = matmul(y, weights.back());
  }
  Executor executor(Model({x}, gradients({y}, weights)), {.threads = 1});
  const TensorType type = x.type().concrete();
  EXPECT_LT(executor.prepare({type}).arena_bytes, 30 * type.bytes());
}

TEST(Rules, OneThatChangesAShapeIsNamed) {
  const Op& op =
      default_registry()
          .add("Faulty", "")
          .set<FInferShape>([](const InferContext& node) { return std::vector{node.shape(0)}; })
          .set<FSimplify>(
              [](const RewriteContext& node) { return std::vector{sum(node.input(0))}; });
  const Symbol x = input("x", {3});
  Executor executor(Model({x}, {make_node(op, {}, {x})}));
  EXPECT_THAT([&] { executor.prepare({{{3}}}); }, FailsWith("Faulty", "(3)"));
}

TEST(Packing, IsSharedByAllPlansAndFollowsTheWeights) {
  static int packings = 0;
  const auto same_shape = [](const InferContext& node) { return std::vector{node.shape(0)}; };
  const Op& pack = default_registry()
                       .add("CountedPack", "")
                       .set<FInferShape>(same_shape)
                       .set<FCompute<Cpu>>([](const KernelSpec&) {
                         return Kernel{[](const KernelCall& call) {
                           ++packings;
                           *call.output<float>(0) = *call.input<float>(0);
                         }};
                       });
  const Op& scale =
      default_registry()
          .add("LoweredScale", "")
          .inputs(2)
          .set<FInferShape>(same_shape)
          .set<FLower>([&pack](const RewriteContext& node) {
            return std::vector{node.input(0) * make_node(pack, {}, {node.input(1) * 2})};
          });
  const Symbol x = input("x", {"batch"});
  const Model model({x}, {make_node(scale, {}, {x, parameter("w", Tensor::scalar(3.f))})});
  std::vector<Executor> executors;
  for (int count = 0; count < 3; ++count) {
    Executor& executor = executors.emplace_back(model);
    for (std::int64_t batch = 1; batch < 4; ++batch) executor.prepare({{{batch}}});
  }
  EXPECT_EQ(packings, 1);
  model.variable("w").assign(Tensor::scalar(5.f));
  for (Executor& executor : executors) {
    EXPECT_THAT(executor.run(Tensor::from({1}, {1.f}))[0].to_doubles(), ElementsAre(10));
  }
  EXPECT_EQ(packings, 2);
}

}  // namespace
}  // namespace tarn::test
