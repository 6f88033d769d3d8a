#include "tarn/runtime/executor.h"

#include <gmock/gmock.h>

#include <set>

#include "runtime/arena_planner.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/gradients.h"
#include "tarn/ops/pooling.h"
#include "tests/runtime/toy_ops.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;
using Floats = std::vector<float>;

Tensor floats(const Floats& values) { return Tensor::from({std::ssize(values)}, values); }
Floats first(const std::vector<Tensor>& outputs) { return outputs.at(0).to_vector<float>(); }

template <class Work>
int kernel_runs_of(const Work& work) {
  const int before = toy_kernel_runs;
  work();
  return toy_kernel_runs - before;
}

TEST(Executor, RunsOnChangingShapes) {
  const Symbol x = input("x", {"n"});
  Executor executor(Model({x}, {toy("Plus", {scale(x, 2), toy("Reverse", {x})})}));
  EXPECT_THAT(first(executor.run(floats({1, 2}))), ElementsAre(4, 5));
  EXPECT_THAT(first(executor.run(floats({1, 2, 3}))), ElementsAre(5, 6, 7));
  EXPECT_THAT(first(executor.run({{"x", floats({0, 1})}})), ElementsAre(1, 2));
  EXPECT_THAT(first(executor.run(floats({}))), ElementsAre());
  EXPECT_EQ(executor.cached_plan_count(), 3U);
}

TEST(Executor, OutputsNeverShareMemoryWithAnythingElse) {
  const Symbol x = input("x", {2});
  const Symbol w = parameter("w", floats({7, 8}));
  const Symbol y = scale(x, 2);
  const Tensor given = floats({1, 2});
  const auto outputs = Executor(Model({x}, {x, w, y, y})).run(given);
  std::set<void*> addresses{given.raw_data(), w.node().variable->value().raw_data()};
  for (const Tensor& output : outputs) addresses.insert(output.raw_data());
  EXPECT_EQ(addresses.size(), 6U);
  EXPECT_THAT(outputs[1].to_vector<float>(), ElementsAre(7, 8));
  EXPECT_THAT(outputs[3].to_vector<float>(), ElementsAre(2, 4));
}

TEST(Executor, ReusesMemory) {
  const Symbol x = input("x", {1024});
  const auto arena_of = [&](const char* op, int length) {
    Symbol y = x;
    for (int i = 0; i < length; ++i) y = op ? toy(op, {y}) : scale(y, 2);
    const Model model({x}, {toy("Reverse", {y})});
    return Executor(model).prepare({{{1024}}}).arena_bytes;
  };
  EXPECT_EQ(arena_of("Reverse", 10), 2 * 4096U);
  EXPECT_EQ(arena_of(nullptr, 10), 4096U);
}

TEST(Executor, LeavesLargeResultsThatOnlyUpdatesReadToTheEnd) {
  const Symbol x = input("x", {1024}), seed = input("seed", {1});
  const auto add_to = [](const char* name, const Symbol& value) {
    return toy("Accumulate", {buffer(name, Tensor::zeros({1024}, DType::float32)), value});
  };
  const Symbol chain = toy("Reverse", {toy("Reverse", {toy("Reverse", {x})})});
  const Symbol small = toy("Reverse", {seed});
  const Model model({x, seed}, {}, {add_to("a", broadcast_to(small, {1024})), add_to("b", chain)});
  EXPECT_LT(Executor(model).prepare({{{1024}}, {{1}}}).arena_bytes, 3 * 4096U);
}

TEST(Executor, RandomGraphsMatchDirectEvaluation) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    const Symbol x = input("x", {1, 3});
    std::vector<std::pair<Symbol, Floats>> values{
        {x, {1, 2, 4}}, {Tensor::from({1, 3}, {3.f, 0.f, -1.f}), {3, 0, -1}}};
    for (int i = 0; i < 14; ++i) {
      const auto [a, v] = pick(random, values);
      const auto [b, w] = pick(random, values);
      const std::pair<Symbol, Floats> choices[] = {
          {scale(a, 2), {2 * v[0], 2 * v[1], 2 * v[2]}},
          {toy("Plus", {a, b}), {v[0] + w[0], v[1] + w[1], v[2] + w[2]}},
          {toy("Reverse", {a}), {v[2], v[1], v[0]}},
          {toy("Split", {a}).sibling(1), {-v[0], -v[1], -v[2]}},
          {toy("Rows", {a, Tensor::scalar(1)}), v}};
      values.push_back(pick(random, choices));
    }
    const std::array wanted{values.back(), pick(random, values), pick(random, values)};
    const Guarded given(Tensor::from({1, 3}, values[0].second));
    Executor executor(Model({x}, {wanted[0].first, wanted[1].first, wanted[2].first}));
    for (int run = 0; run < 2; ++run) {
      const auto outputs = executor.run(given.tensor());
      for (std::size_t i = 0; i < 3; ++i) {
        ASSERT_EQ(outputs[i].to_vector<float>(), wanted[i].second) << "round " << round;
      }
    }
  }
}

TEST(Executor, FoldsOnceForAllPlansAndAgainWhenAWeightChanges) {
  const Symbol x = input("x", {"n"});
  const Symbol w = parameter("w", floats({1, 2}));
  const Model model({x}, {toy("Reverse", {scale(w, 10)}), w});
  Executor one(model);
  Executor other(model);
  EXPECT_EQ(kernel_runs_of([&] { one.run(floats({0})); }), 2);
  EXPECT_EQ(kernel_runs_of([&] { one.run(floats({0, 0})), other.run(floats({0})); }), 0);
  model.variable("w").assign(floats({3, 4}));
  EXPECT_THAT(first(one.run(floats({0}))), ElementsAre(40, 30));
  EXPECT_THAT(first(other.run(floats({0}))), ElementsAre(40, 30));
  EXPECT_EQ(other.cached_plan_count(), 1U);
}

TEST(Executor, CachedPlansLetGoOfReplacedWeights) {
  const Symbol x = input("x", {"n"});
  const Symbol w = parameter("w", floats({1}));
  for (const Symbol& y : {w, toy("Rows", {w, Tensor::scalar(1)})}) {
    Executor executor(Model({x}, {y}));
    for (const std::size_t next_size : {2, 1}) {
      auto memory = std::make_shared<float>(5);
      const std::weak_ptr<float> watch = memory;
      w.node().variable->mark_written(Tensor::view(memory.get(), {{1}}, {}, memory));
      memory.reset();
      executor.run(floats({0, 0, 0}));
      w.node().variable->assign(floats({7}));
      EXPECT_THAT(first(executor.run(floats(Floats(next_size)))), ElementsAre(7));
      EXPECT_TRUE(watch.expired());
      executor.run(floats({0}));
    }
  }
}

TEST(Executor, VariablesShareMemoryWithNothing) {
  const Tensor zero = floats({0});
  const Symbol written = buffer("written", zero);
  const Symbol other = buffer("other", zero);
  Executor executor(Model({}, {other}, {toy("Accumulate", {written, floats({1})})}));
  executor.run();
  EXPECT_THAT(first(executor.run()), ElementsAre(0));
  EXPECT_THAT(zero.to_vector<float>(), ElementsAre(0));
  EXPECT_THAT([&] { executor.run_into({}, std::array{other.node().variable->value()}); },
              FailsWith("\"other\"", "assign"));
}

TEST(Executor, LayoutsAreNeverReinterpreted) {
  const Tensor last = Tensor::zeros({{1, 4, 4, 4}, DType::float32, "NHWC"});
  const Symbol x = input("x", {1, 4, 4, 4});
  EXPECT_THAT([&] { Executor(Model({x}, {max_pool(x, {2, 2})})).run(last); },
              FailsWith("Pooling", "NHWC"));
  const Symbol w = parameter("w", last.with_layout("NCHW"));
  EXPECT_THAT([&] { w.node().variable->assign(last); }, FailsWith("NCHW", "NHWC"));

  const auto blocked = [](std::int64_t channels) {
    return Layout("NCW8c").with_logical_size('C', channels);
  };
  const Symbol three = input("three", Shape(Dims{1, 1, 2, 8}, blocked(3)));
  EXPECT_THAT(
      [&] {
        Executor(Model({three}, {three}))
            .run(Tensor::zeros({{1, 1, 2, 8}, DType::float32, blocked(7)}));
      },
      FailsWith("C=7"));
}

TEST(Executor, PoolingNeedsLittleScratchAndPaddingLittlePlanning) {
  const auto arena_of = [](const Dims& shape, const PoolOptions& options) {
    const Symbol x = input("x", shape);
    const Symbol y = pool(x, options);
    const Symbol dy = input("dy", y.shape());
    Executor executor(Model({x, dy}, {y, gradients({y}, {x}, {dy})[0]}), {.threads = 2});
    return executor.prepare({{shape}, y.type().concrete()}).arena_bytes;
  };
  constexpr std::size_t megabyte = 1 << 20;
  EXPECT_LT(arena_of({1, 1, 20'000'000}, {.global = true}), megabyte);
  EXPECT_LT(arena_of({1, 3, 2048, 2048}, {.kernel = {1024, 1024}, .stride = {1024, 1024}}),
            2 * megabyte);
  EXPECT_LT(arena_of({1, 3, 4001, 4001}, {.output_size = {3, 3}}), 2 * megabyte);
  EXPECT_LT(arena_of({1, 3, 4001, 4001}, {.type = PoolType::avg, .output_size = {3, 3}}),
            2 * megabyte);
  EXPECT_LT(arena_of({1, 1, 256, 256, 256}, {.type = PoolType::avg, .kernel = {31, 31, 31}}),
            32 * megabyte);
  // Nothing is allocated, and only a result this large shows what planning costs for each cell.
  const MemoryLimit limit(std::size_t{1} << 50);
  EXPECT_LT(
      arena_of({1, 1, 4, 4}, {.type = PoolType::avg, .kernel = {2, 2}, .pad = {1 << 20, 1 << 20}}),
      megabyte);
}

TEST(Executor, DoesNotComputeWhatOnlyGivesAShape) {
  const Symbol x = input("x", {"n"});
  Executor executor(Model({x}, {toy("Ones", {scale(x, 2)})}));
  EXPECT_EQ(executor.prepare({{{3}}}).kernel_count, 0);
  EXPECT_EQ(executor.prepare({{{1'000'000}}}).kernel_count, 1);
}

TEST(Executor, PlansFollowValuesThatDecideShapes) {
  const Symbol x = input("x", {6});
  const Symbol half = input("half", {1});
  Executor executor(Model({x, half}, {toy("Rows", {x, scale(half, 2)})}));
  const Tensor given = floats({1});
  EXPECT_EQ(executor.run(floats(Floats(6)), given)[0].shape(), (Dims{2, 3}));
  given.data<float>()[0] = 3;
  EXPECT_EQ(executor.run(floats(Floats(6)), given)[0].shape(), (Dims{6, 1}));
  EXPECT_THAT([&] { executor.prepare({{{6}}, {{1}}}); }, FailsWith("half", "decide shapes"));
}

TEST(Executor, StateIsWrittenLastAndNotAfterBadData) {
  const Symbol x = input("x", {2});
  const Symbol total = buffer("total", floats({10, 20}));
  const Symbol checked = toy("Positive", {x}).named("check");
  Executor writer(Model({x}, {scale(total, 1), total, checked}, {toy("Accumulate", {total, x})}));
  Executor reader(Model({}, {scale(total, -1)}));
  EXPECT_THAT(first(reader.run()), ElementsAre(-10, -20));

  const auto outputs = writer.run(floats({1, 2}));
  EXPECT_THAT(outputs[0].to_vector<float>(), ElementsAre(10, 20));
  EXPECT_THAT(outputs[1].to_vector<float>(), ElementsAre(10, 20));
  EXPECT_THAT([&] { writer.run(floats({1, -1})); }, FailsWith("Positive \"check\"", "element 1"));
  EXPECT_THAT(first(writer.run(floats({1, 2}))), ElementsAre(11, 22));
  EXPECT_THAT(first(reader.run()), ElementsAre(-12, -24));
}

TEST(Executor, ThePlanCacheIsBoundedAndKeepsWhatIsUsed) {
  const Symbol x = input("x", {"n"});
  Executor executor(Model({x}, {toy("Plus", {x, toy("Ones", {x})})}), {.plan_cache_bytes = 40'000});
  executor.run(floats({1}));
  for (std::size_t size = 2; size < 200; ++size) {
    executor.run(floats(Floats(size)));
    // Binding again would also fold Ones again.
    ASSERT_EQ(kernel_runs_of([&] { executor.run(floats({1})); }), 1);
  }
  EXPECT_THAT(executor.cached_plan_count(), testing::AllOf(testing::Gt(2U), testing::Lt(20U)));
}

TEST(Executor, ProfilesEachNode) {
  const Symbol x = input("x", {2});
  Executor executor(Model({x}, {toy("Reverse", {scale(x, 2).named("twice")})}), {.profile = true});
  executor.run(floats({1, 2}));
  executor.reset_profile();
  for (int i = 0; i < 3; ++i) executor.run(floats({1, 2}));
  using testing::_;
  using testing::FieldsAre;
  EXPECT_THAT(executor.profile(), ElementsAre(FieldsAre("twice", "Scale", "toy", 3, _),
                                              FieldsAre("", "Reverse", "toy", 3, _)));
}

TEST(Executor, MistakesAreNamedAndLeaveItWorking) {
  const Symbol x = input("x", {"n", 2});
  Executor executor(Model({x}, {toy("Reverse", {toy("Reverse", {x})}).named("y")}));
  const std::array good{Tensor::zeros({1, 2}, DType::float32)};
  EXPECT_THAT([&] { executor.run(floats({1})); }, FailsWith("input \"x\"", "(n, 2)", "(1)"));
  EXPECT_THAT([&] { executor.run(Tensor::zeros({1, 2}, DType::int8)); }, FailsWith("int8"));
  EXPECT_THAT([&] { executor.run(); }, FailsWith("1 input", "got 0"));
  EXPECT_THAT([&] { executor.run({{"z", good[0]}}); }, FailsWith("\"z\""));
  EXPECT_THAT([&] { executor.run_into(good, good); }, FailsWith("\"y\"", "overlaps"));
  EXPECT_THAT([&] { executor.run_into(good, std::array{floats({1})}); }, FailsWith("(1, 2)"));
  EXPECT_THAT([&] { executor.prepare({{{1L << 50, 2}}}); }, FailsWith("out of memory"));
  EXPECT_THAT(first(executor.run(good)), ElementsAre(0, 0));
}

TEST(ArenaPlanner, BuffersThatLiveTogetherStayApart) {
  Random random(2);
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < 400; ++i) {
    const auto born = static_cast<std::size_t>(draw(random, 0, 200));
    lifetimes.push_back({static_cast<std::size_t>(draw(random, 1, 1000)), born,
                         born + static_cast<std::size_t>(draw(random, 0, 9))});
  }
  const auto [offsets, bytes] = plan_arena(lifetimes);
  for (std::size_t a = 0; a < lifetimes.size(); ++a) {
    ASSERT_LE(offsets[a] + lifetimes[a].bytes, bytes);
    for (std::size_t b = 0; b < a; ++b) {
      ASSERT_TRUE(lifetimes[a].last_step < lifetimes[b].first_step ||
                  lifetimes[b].last_step < lifetimes[a].first_step ||
                  offsets[a] + lifetimes[a].bytes <= offsets[b] ||
                  offsets[b] + lifetimes[b].bytes <= offsets[a]);
    }
  }
  EXPECT_LT(bytes, 30'000U);
}

}  // namespace
}  // namespace tarn::test
