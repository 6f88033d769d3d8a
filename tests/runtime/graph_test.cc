#include <gmock/gmock.h>

#include "tarn/graph/eager.h"
#include "tarn/graph/gradient.h"
#include "tarn/graph/kernel.h"
#include "tarn/runtime/executor.h"
#include "tests/runtime/toy_ops.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

TEST(Registry, TablesAreOpen) {
  struct FCost {
    using Value = int;
  };
  Registry registry;
  Op& op = registry.add("Mine", "");
  EXPECT_EQ(op.find<FCost>(), nullptr);
  op.set<FCost>(3);
  EXPECT_EQ(*registry.at("Mine").find<FCost>(), 3);
  EXPECT_THAT([&] { op.set<FCost>(4); }, FailsWith("Mine", "already"));
  EXPECT_THAT([&] { registry.add("Mine", ""); }, FailsWith("Mine", "already"));
  EXPECT_THAT([&] { registry.at("Yours"); }, FailsWith("Yours"));
}

TEST(Attributes, ParseAndPrint) {
  for (const char* text : {"(3, 4)", "[3,4]", " 3 , 4 ", "(3, 4,)"}) {
    EXPECT_EQ(TextCodec<Dims>::parse(text), (Dims{3, 4}));
  }
  for (const char* text : {"(3, 4", "3 4", "(3,,4)", "(3.5)", "(99999999999999999999)"}) {
    EXPECT_THAT([&] { TextCodec<Dims>::parse(text); }, FailsWith("integer"));
  }
  EXPECT_TRUE(TextCodec<bool>::parse("True"));
  EXPECT_EQ(TextCodec<std::optional<DType>>::parse("int8"), DType::int8);
  const Op& op = toy_registry().at("Scale");
  const TextAttributes text{{"factor", "0.1"}};
  EXPECT_EQ(op.print(op.parse(text)), text);
  EXPECT_THAT([&] { op.parse({{"factor", "x"}}); }, FailsWith("factor", "\"x\""));
  EXPECT_THAT([&] { op.parse({{"fator", "1"}}); }, FailsWith("fator", "factor"));
}

TEST(Model, RefusesWhatCannotRun) {
  const Symbol x = input("x", {1});
  const Symbol w = parameter("w", Tensor::from({1}, {1.f}));
  const Symbol twin = parameter("w", Tensor::from({1}, {1.f}));
  const Symbol update = toy("Accumulate", {w, x});
  EXPECT_THAT([&] { Model({}, {scale(x, 2)}); }, FailsWith("input \"x\""));
  EXPECT_THAT([&] { Model({x, input("x", {1})}, {x}); }, FailsWith("two inputs"));
  EXPECT_THAT([&] { Model({}, {w, twin}); }, FailsWith("two variables", "\"w\""));
  EXPECT_THAT([&] { Model({x}, {update}); }, FailsWith("Accumulate", "updates"));
  EXPECT_THAT([&] { Model({x}, {}, {toy("Accumulate", {x, x})}); }, FailsWith("can only write"));
  EXPECT_THAT(
      [&] {
        Model({x}, {},
              {update, toy("Accumulate", {parameter("v", w.node().variable->value()), w})});
      },
      FailsWith("\"w\""));
  EXPECT_THAT([&] { Model({x}, {}, {update, update}); }, FailsWith("Accumulate", "twice"));
  EXPECT_THAT([&] { toy("Plus", {x}); }, FailsWith("Plus", "2 input"));
}

TEST(Gradient, SumsOverPathsAndIsZeroWithoutOne) {
  const Symbol x = input("x", {"n"});
  const Symbol unused = input("unused", {"n"});
  const Symbol seed = input("seed", {"n"});
  const Symbol y = toy("Plus", {scale(x, 2), toy("Plus", {x, x})});
  const auto gradients = differentiate(toy_registry(), {y, x}, {x, unused}, {seed, Symbol()});
  const Tensor given = Tensor::from({2}, {1.f, 10.f});
  const auto results = Executor(Model({x, unused, seed}, gradients)).run(given, given, given);
  EXPECT_THAT(results[0].to_vector<float>(), ElementsAre(5, 41));
  EXPECT_THAT(results[1].to_vector<float>(), ElementsAre(0, 0));
}

TEST(Gradient, AMissingOneIsNamedOnlyWhereItIsNeeded) {
  const Symbol x = input("x", {2});
  const Symbol z = input("z", {2});
  const Symbol y = toy("Plus", {x, toy("Reverse", {z}).named("flip")});
  EXPECT_EQ(differentiate(toy_registry(), {y}, {x}, {})[0].shape(), x.shape());
  EXPECT_THAT([&] { differentiate(toy_registry(), {y}, {z}, {}); },
              FailsWith("Reverse \"flip\"", "no gradient"));
}

TEST(Graph, ALongChainNeedsNoDeepStack) {
  const Symbol x = input("x", {1});
  Symbol y = x;
  const int length = test_scale() < 1 ? 5'000 : 100'000;
  for (int i = 0; i < length; ++i) y = scale(y, -1);
  // The gradient is a chain of constants, so this also folds one.
  const Symbol dx = differentiate(toy_registry(), {y}, {x}, {})[0];
  const auto results = Executor(Model({x}, {y, dx})).run(Tensor::from({1}, {3.f}));
  EXPECT_THAT(results[0].to_vector<float>(), ElementsAre(3));
  EXPECT_THAT(results[1].to_vector<float>(), ElementsAre(1));
}

TEST(Eager, PreparesOnceForEachDistinctCall) {
  int prepared = 0;
  const Op& scale_op = toy_registry().at("Scale");
  Registry registry;
  const Op& op = registry.add("Counted", "")
                     .options<ScaleOptions>({})
                     .set<FInferShape>(*scale_op.find<FInferShape>())
                     .set<FCompute<Cpu>>([&](const KernelSpec& spec) {
                       ++prepared;
                       return (*scale_op.find<FCompute<Cpu>>())(spec);
                     });
  const auto scaled = [&](const std::vector<float>& values, double factor) {
    return run_op(op, ScaleOptions{factor},
                  std::array{Tensor::from({std::ssize(values)}, values)})[0]
        .to_vector<float>();
  };
  for (const float x : {1.f, 2.f}) {
    EXPECT_THAT(scaled({x}, 2), ElementsAre(2 * x));
    EXPECT_THAT(scaled({x}, 3), ElementsAre(3 * x));
    EXPECT_THAT(scaled({x, 0}, 3), ElementsAre(3 * x, 0));
  }
  EXPECT_EQ(prepared, 3);
}

TEST(Eager, ChecksTheCallersOutputs) {
  const std::array x{Tensor::from({2}, {1.f, 2.f})};
  const std::array write{Request::write};
  run_op_into(toy_registry().at("Scale"), ScaleOptions{3}, x, x, write);
  EXPECT_THAT(x[0].to_vector<float>(), ElementsAre(3, 6));
  EXPECT_THAT([&] { run_op_into(toy_registry().at("Reverse"), {}, x, x, write); },
              FailsWith("Reverse", "overlaps"));
  EXPECT_THAT([&] { run_op(toy_registry().at("Scale"), {}, x); }, FailsWith("options type"));
  EXPECT_THAT([&] { run_op(toy_registry().at("Positive"), {}, std::array{Tensor::scalar(-1.f)}); },
              FailsWith("Positive", "element 0"));
}

}  // namespace
}  // namespace tarn::test
