// Inference, errors, scalars, plans and gradients.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "ops/elementwise/plan.h"
#include "tarn/tarn.h"
#include "tests/elementwise/elementwise_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

Symbol of(const Shape& shape, DType dtype = DType::float32) { return input("x", shape, dtype); }
Symbol of(const Shape& shape, const Layout& layout) { return of(shape.with_layout(layout)); }

TEST(Broadcast, InfersAsMuchAsIsKnown) {
  EXPECT_EQ(to_string((of({"n", 1, 3}) + of({"m", 1})).shape()), "(n, m, 3)");
  EXPECT_EQ(to_string((of({"n", "n", "n", Dim()}) + of({"n", "m", 4, 1})).shape()), "(n, ?, 4, ?)");
  EXPECT_EQ(to_string((of({0, 1}) + of({1, 5})).shape()), "(0, 5)");
  EXPECT_FALSE((of({3}) + of(Shape::of_unknown_rank())).shape().has_rank());
  EXPECT_EQ(to_string(broadcast_axis(of({"n", 1, 1}), {-1}, {4}).shape()), "(n, 1, 4)");
  EXPECT_EQ(to_string(broadcast_like(of({1}), of({"n", 2})).shape()), "(n, 2)");
  EXPECT_EQ(to_string(expand(of({3, 1}), Tensor::from<std::int64_t>({3}, {2, 1, 4})).shape()),
            "(2, 3, 4)");
  EXPECT_EQ(to_string(expand(of({3, 1}), of({3}, DType::int64)).shape()), "(?, 3, ?)");
}

TEST(Broadcast, ErrorsNameTheShapesAndTypes) {
  EXPECT_THAT([] { of({2, 3}) + of({4}); }, FailsWith("Add", "(2, 3)", "(4)"));
  EXPECT_THAT([] { of({0}) + of({2}); }, FailsWith("(0)", "(2)"));
  EXPECT_THAT([] { of({2}) * of({2}, DType::int32); }, FailsWith("float32", "int32", "cast"));
  EXPECT_THAT([] { of({2}, DType::int32) * 0.5; }, FailsWith("0.5", "int32", "cast"));
  EXPECT_THAT([] { of({2}, DType::uint8) + 256; }, FailsWith("256", "uint8"));
  EXPECT_THAT([] { of({2}, DType::uint64) + -1; }, FailsWith("-1", "uint64"));
  EXPECT_THAT([] { of({2}, DType::float16) / 100000; }, FailsWith("100000", "float16"));
  EXPECT_THAT([] { where(of({2}), 1, 2); }, FailsWith("bool", "float32"));
  EXPECT_THAT([] { exp(of({2}, DType::int32)); }, FailsWith("Exp", "int32"));
  EXPECT_THAT([] { broadcast_to(of({2, 3}), {2, 1}); }, FailsWith("(2, 3)", "(2, 1)"));
  EXPECT_THAT([] { broadcast_to(of({1}), {-2}); }, FailsWith("(-2)", "negative"));
  EXPECT_THAT([] { broadcast_axis(of({1, 3}), {2}, {4}); }, FailsWith("axis 2", "(1, 3)"));
  EXPECT_THAT([] { broadcast_axis(of({1, 3}), {0, -2}, {4, 4}); }, FailsWith("twice"));
  EXPECT_THAT([] { broadcast_axis(of({1, 3}), {1}, {4}); }, FailsWith("(1, 3)", "(1, 4)"));
}

TEST(Broadcast, KeepsALayoutWhereItStillHolds) {
  const Symbol x = of({2, 4, 4, 3}, "NHWC");
  EXPECT_EQ((of({3}) + relu(x)).shape().layout(), "NHWC");
  EXPECT_TRUE((x + of({5, 1, 1, 1, 1})).shape().layout().empty());
  EXPECT_THAT([&] { x + of({2, 4, 4, 3}, "NCHW"); }, FailsWith("NHWC", "NCHW", "to_layout"));

  const auto blocked = [](std::int64_t channels, std::int64_t width) {
    const Layout layout = Layout("NCW4c").with_logical_size('C', channels);
    return of({1, (channels + 3) / 4, width, 4}, layout);
  };
  EXPECT_EQ((blocked(6, 1) + blocked(6, 9)).shape(), blocked(6, 9).shape());
  EXPECT_THAT([&] { blocked(6, 9) + blocked(7, 9); }, FailsWith("logical size"));
  EXPECT_THAT([&] { blocked(4, 9) + blocked(8, 9); }, FailsWith("logical size"));
  EXPECT_THAT([&] { blocked(6, 9) + of({2, 1, 1, 1, 1}); }, FailsWith("blocked"));
}

TEST(Broadcast, ScalarsTakeTheTypeBesideThem) {
  const Tensor x = tensor_of({{2}, DType::float16}, {1, 4});
  EXPECT_EQ((2 - x / 0.5F).dtype(), DType::float16);
  EXPECT_THAT((2 - x / 0.5F).to_doubles(), ElementsAre(0, -6));
  EXPECT_THAT(power(2, x).to_doubles(), ElementsAre(2, 16));
  EXPECT_THAT(where(greater(x, 2), 7, -1).to_vector<std::int64_t>(), ElementsAre(-1, 7));
  EXPECT_THAT(where(less(x, 2), 0.5, 1).to_vector<float>(), ElementsAre(0.5, 1));
  EXPECT_THAT(logical_xor(less(x, 2), true).to_doubles(), ElementsAre(0, 1));

  const Symbol s = of({2}, DType::float16);
  const Symbol filled = make_op("FullLike", {{"value", "2.5"}}, {s});
  EXPECT_THAT(Executor(Model({s}, {x * s + filled})).run(x)[0].to_doubles(),
              ElementsAre(3.5, 18.5));
}

TEST(Broadcast, TheStandardMathsStaysInReach) {
  EXPECT_EQ(exp(0.0) + abs(-2) + floor(1.5F) + hypot(3.0, 4.0) + div(7, 2).quot, 12);
}

TEST(Plan, TilesReachPastFourBillionElements) {
  using namespace elementwise;
  constexpr std::int64_t width = 3'000'000'001;
  const Plan plan({BinaryOp::add}, std::array{TensorType{{5, 1}}, TensorType{{width}}},
                  {{5, width}}, Request::write);
  const Tiling tiling(plan, 1 << 30);
  Tile tile(plan, tiling, 0);
  for (std::int64_t index = 0; index < tiling.count; ++index, tile.next()) {
    EXPECT_LE(tile.size(), 1 << 30);
    EXPECT_EQ(tile.offset(0), tile.start() / width);
    EXPECT_EQ(tile.offset(1), tile.start() % width);
    EXPECT_EQ(Tile(plan, tiling, index).start(), tile.start());
  }
  EXPECT_EQ(tile.start(), 5 * width);
}

TARN_SUITE_ON_EVERY_TARGET(ElementwiseGradient);

using Symbols = std::vector<Symbol>;
using Function = std::function<Symbol(const Symbols&)>;

/// Inputs with no known size, so that gradients cannot rely on one.
Symbols inputs_for(const std::vector<Tensor>& values, DType dtype) {
  Symbols inputs;
  for (const Tensor& value : values) {
    inputs.push_back(input("x" + std::to_string(inputs.size()),
                           Shape(std::vector<Dim>(static_cast<std::size_t>(value.rank()))), dtype));
  }
  return inputs;
}

/// The gradients of the sum of `f(values) * weights`, computed in `dtype`.
std::vector<Tensor> gradients_at(const Function& f, std::vector<Tensor> values,
                                 const Tensor& weights, DType dtype, Device device) {
  const Symbols inputs = inputs_for(values, dtype);
  const Symbol y = f(inputs);
  const Model model(inputs, gradients({y}, inputs, {cast(weights, y.dtype())}));
  for (Tensor& value : values) value = cast(value, dtype).to(device);
  return Executor(model, {.device = device}).run(values);
}

/// Compares the gradients in float64 and float32 with central differences in float64.
void expect_gradients(const Function& f, const std::vector<Tensor>& values, Device device) {
  const Symbols inputs = inputs_for(values, DType::float64);
  Executor forward(Model(inputs, {f(inputs)}));
  Random random(5);
  const Tensor weights = random_tensor(random, forward.run(values)[0].type());
  const auto loss_with = [&](double& element, double value) {
    const double original = std::exchange(element, value);
    const std::vector<double> terms = (forward.run(values)[0] * weights).to_doubles();
    element = original;
    return std::accumulate(terms.begin(), terms.end(), 0.0);
  };
  const auto exact = gradients_at(f, values, weights, DType::float64, device);
  const auto rough = gradients_at(f, values, weights, DType::float32, device);
  constexpr double step = 1e-6;
  for (std::size_t k = 0; k < values.size(); ++k) {
    ASSERT_EQ(exact[k].shape(), values[k].shape());
    for (std::int64_t i = 0; i < values[k].size(); ++i) {
      double& x = values[k].data<double>()[i];
      const double slope = (loss_with(x, x + step) - loss_with(x, x - step)) / (2 * step);
      EXPECT_NEAR(exact[k].to_doubles()[i], slope, 1e-6 * (1 + std::abs(slope)))
          << k << " at " << x;
      EXPECT_NEAR(rough[k].to_doubles()[i], slope, 2e-5 * (1 + std::abs(slope)))
          << k << " at " << x;
    }
  }
}

TEST_P(ElementwiseGradient, UnaryOperatorsMatchFiniteDifferences) {
  Random random(6);
  for (const UnaryCase& function : unary_cases()) {
    if (function.op == "IsNaN" || function.op == "Not") continue;
    SCOPED_TRACE(function.op);
    const bool is_positive = function.op == "Log" || function.op == "Sqrt";
    expect_gradients([&](const Symbols& x) { return make_op(function.op, function.attributes, x); },
                     {random_tensor(random, {{37}, DType::float64}, is_positive ? 0.1 : -5, 5)},
                     device());
  }
}

TEST_P(ElementwiseGradient, BinaryOperatorsMatchFiniteDifferences) {
  Random random(7);
  for (const std::string op :
       {"Add", "Sub", "Mul", "Div", "Mod", "FMod", "Pow", "Maximum", "Minimum", "Hypot", "PRelu"}) {
    SCOPED_TRACE(op);
    const Tensor a = random_tensor(random, {{3, 1, 4}, DType::float64}, op == "Pow" ? 0.2 : -3, 3);
    const Tensor b = random_tensor(random, {{5, 1}, DType::float64}, 0.3, 2);
    const Tensor scalar = Tensor::scalar(-1.3);
    const auto f = [&](const Symbols& x) { return make_op(op, {}, x); };
    expect_gradients(f, {a, b}, device());
    expect_gradients(f, {a, scalar}, device());
    expect_gradients([&](const Symbols& x) { return f({x[0], sin(x[0])}); }, {b}, device());
  }
}

TEST_P(ElementwiseGradient, OtherOperatorsMatchFiniteDifferences) {
  Random random(8);
  const auto values = [&](const Dims& shape) {
    return random_tensor(random, {shape, DType::float64});
  };
  const Tensor target = Tensor::from<std::int64_t>({3}, {2, 1, 4});
  const Function functions[] = {
      [](const Symbols& x) { return where(less(x[2], 0), x[0], x[1]); },
      [](const Symbols& x) { return clip(x[0], x[1], x[2]); },
      [](const Symbols& x) { return broadcast_like(x[1], x[0]); },
      [](const Symbols& x) { return broadcast_to(x[1], {2, 3, 4}); },
      [](const Symbols& x) { return broadcast_axis(x[2], {1}, {3}); },
      [&](const Symbols& x) { return expand(x[2], target); },
      [](const Symbols& x) { return cast(x[0], DType::float64); },
      [](const Symbols& x) { return power(x[0], 2) / 3 - power(x[1], Tensor::scalar(3)); }};
  for (const Function& f : functions) {
    SCOPED_TRACE(&f - functions);
    expect_gradients(f, {values({5, 4}), values({4}), values({5, 1})}, device());
  }
}

TEST_P(ElementwiseGradient, KnownShapesAndMixedTypesGiveTheRightSums) {
  const Symbol a = input("a", {2, 3}, DType::float16);
  const Symbol row = input("row", {1, 3}, DType::float16);
  const Symbol exponent = input("exponent", {});
  const auto gradient = [&](const Symbol& y, const Symbol& x) {
    return Executor(Model({a, row, exponent}, gradients({y}, {x})), {.device = device()})
        .run(tensor_of({{2, 3}, DType::float16}, {1, 2, 3, 200, 200, 1}).to(device()),
             tensor_of({{1, 3}, DType::float16}, {4, 5, 6}).to(device()),
             Tensor::scalar(2.0F).to(device()))[0]
        .to_doubles();
  };
  EXPECT_THAT(gradient(a * row, a), ElementsAre(4, 5, 6, 4, 5, 6));
  EXPECT_THAT(gradient(a * row, row), ElementsAre(201, 202, 4));
  EXPECT_THAT(gradient(a - row, row), ElementsAre(-2, -2, -2));
  EXPECT_THAT(gradient(cast(row, DType::float64) * 3, row), ElementsAre(3, 3, 3));
  EXPECT_THAT(gradient(clip(row, 6, 5), row), ElementsAre(0, 0, 0));
  EXPECT_NEAR(gradient(power(a, exponent), exponent)[0],
              4 * std::log(2) + 9 * std::log(3) + 80000 * std::log(200), 0.5);
}

TEST_P(ElementwiseGradient, TiesSplitEvenlyAndBranchesNotTakenGetZero) {
  const auto at = [&](const Function& f, const std::vector<double>& weights) {
    const TensorType type{{3}, DType::float64};
    return gradients_at(f, {tensor_of(type, {0, 2, 3}), tensor_of(type, {1, 2, 0})},
                        tensor_of(type, weights), DType::float32, device())[0]
        .to_doubles();
  };
  EXPECT_THAT(at([](const Symbols& x) { return maximum(x[0], x[1]); }, {HUGE_VAL, 1, 1}),
              ElementsAre(0, 0.5, 1));
  EXPECT_THAT(at([](const Symbols& x) { return minimum(x[0], x[1]); }, {1, 1, HUGE_VAL}),
              ElementsAre(1, 0.5, 0));
  EXPECT_THAT(at([](const Symbols& x) { return where(less(x[0], 1), x[0], 0); }, {1, NAN, 1}),
              ElementsAre(1, 0, 0));
  EXPECT_THAT(at([](const Symbols& x) { return clip(x[0], 0, 2); }, {1, 1, 1}),
              ElementsAre(1, 1, 0));
  EXPECT_THAT(at([](const Symbols& x) { return power(x[0], 0) + hypot(x[0], 0); }, {1, 1, 1}),
              ElementsAre(0, 1, 1));
}

}  // namespace
}  // namespace tarn::test
