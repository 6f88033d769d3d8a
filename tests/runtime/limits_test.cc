#include "tarn/core/limits.h"

#include <gmock/gmock.h>

#include "tarn/ops/broadcast.h"
#include "tarn/ops/reduce.h"
#include "tarn/runtime/executor.h"
#include "tests/runtime/toy_ops.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"

namespace tarn::test {
namespace {

/// Memory for ten tensors of `cells`.
class Limits : public testing::Test {
 protected:
  static constexpr std::int64_t cells = 1 << 15;

  static Symbol weight() { return Tensor::from({cells}, std::vector<float>(cells, 1)); }

  /// Needs `count` tensors at once.
  static Symbol fan(const Symbol& x, int count) {
    std::vector<Symbol> chain{x};
    for (int i = 0; i < count; ++i) chain.push_back(toy("Reverse", {chain.back()}));
    Symbol total = chain.back();
    for (int i = count - 1; i > 0; --i) total = toy("Plus", {total, chain.data()[i]});
    return total;
  }

 private:
  const MemoryLimit limit_{10 * cells * sizeof(float)};
};

TEST_F(Limits, ShapesPastTheElementLimitAreRefusedWhereTheyArise) {
  constexpr std::int64_t side = std::int64_t{1} << 29;
  EXPECT_THAT([] { input("x", {side, "n", side}); }, FailsWith("input \"x\"", "2^56"));
  EXPECT_THAT([] { input("x", {side, 0, side}); }, FailsWith("2^56"));
  EXPECT_THAT([] { input("a", {side, 1}) + input("b", {side}); }, FailsWith("Add", "2^56"));
}

TEST_F(Limits, ATensorLargerThanMemoryIsRefused) {
  EXPECT_EQ(Tensor::empty({10, cells}, DType::float32).size(), 10 * cells);
  EXPECT_THAT([] { Tensor::empty({11, cells}, DType::float32); },
              FailsWith("out of memory", "1441792 bytes", "1310720"));
}

TEST_F(Limits, APlanLargerThanMemoryIsRefusedBeforeAnythingIsFolded) {
  const Symbol x = input("x", {"n"});
  const Symbol folded = scale(weight(), 2);
  // Neither the arena nor the outputs would be too large alone.
  Executor executor(Model({x}, {folded, fan(x, 5), scale(x, 1), scale(x, 2), scale(x, 3), x}));
  const int before = toy_kernel_runs;
  EXPECT_THAT([&] { executor.prepare({{{cells}}}); }, FailsWith("out of memory", "the plan"));
  EXPECT_THAT([&] { executor.prepare({{{11 * cells}}}); }, FailsWith("out of memory", "result"));
  EXPECT_EQ(toy_kernel_runs, before);
  EXPECT_EQ(executor.run(Tensor::from({1}, {2.f}))[1].to_vector<float>(), std::vector{10.f});
}

TEST_F(Limits, FoldingHoldsOnlyWhatItStillNeeds) {
  Symbol chain = weight();
  for (int i = 0; i < 20; ++i) chain = scale(chain, -1);
  EXPECT_EQ(Executor(Model({}, {sum(chain)})).run()[0].to_vector<float>()[0], cells);

  const int before = toy_kernel_runs;
  EXPECT_THAT([] { Executor(Model({}, {sum(fan(weight(), 12))})).run(); },
              FailsWith("Reverse", "out of memory", "from constants"));
  EXPECT_EQ(toy_kernel_runs, before);
}

TEST_F(Limits, FoldingComputesNoValueMoreThanTwice) {
  constexpr int links = 8;
  Symbol chain = Tensor::zeros({2048}, DType::float32);
  std::vector<Symbol> sides;
  for (int i = 0; i < links; ++i) sides.push_back(sum(chain = scale(chain, -1)));
  const int before = toy_kernel_runs;
  Executor(Model({}, sides)).run();
  EXPECT_LE(toy_kernel_runs - before, 2 * links);
}

}  // namespace
}  // namespace tarn::test
