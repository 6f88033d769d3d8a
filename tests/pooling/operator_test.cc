// Pooling as an operator: inference, attributes, errors, layouts, gradients, and PoolingPlan's
// checks.

#include <cmath>

#include "tarn/ops/gradients.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/pooling_plan.h"
#include "tarn/runtime/executor.h"
#include "tests/pooling/operator_checks.h"
#include "tests/pooling/problem.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using enum PoolType;
using testing::ElementsAre;

std::string pooled_shape(const Shape& shape, const PoolOptions& options) {
  return to_string(pool(input("x", shape), options).shape());
}

TEST(PoolingInference, KeepsNamesAndWorksOutWhatItCan) {
  const PoolOptions halve{.kernel = {2, 2}, .stride = {2, 2}};
  EXPECT_EQ(pooled_shape({"batch", 3, 8, 9}, halve), "(batch, 3, 4, 4)");
  EXPECT_EQ(pooled_shape({"batch", "c", "height", 9}, halve), "(batch, c, ?, 4)");
  EXPECT_EQ(pooled_shape({Dim(), 3, Dim(), "width"}, {.global = true}), "(?, 3, 1, 1)");
  EXPECT_EQ(pooled_shape({1, 3, "height", 4}, {.output_size = {5, 7}}), "(1, 3, 5, 7)");
  EXPECT_EQ(pooled_shape(Shape::of_unknown_rank(), halve), "(?, ?, ?, ?)");
}

TEST(PoolingInference, TakesTheLayoutFromTheInputOrTheOptions) {
  const Shape shape{"batch", 8, 6, 3};
  EXPECT_EQ(pooled_shape(shape.with_layout("NHWC"), {.kernel = {3, 3}}), "(batch, 6, 4, 3) NHWC");
  EXPECT_EQ(pooled_shape(shape, {.kernel = {3, 3}, .layout = "NHWC"}), "(batch, 6, 4, 3) NHWC");
  EXPECT_EQ(pooled_shape(Shape::of_unknown_rank(), {.global = true, .layout = "NWC"}),
            "(?, 1, ?) NWC");
}

TEST(PoolingInference, GivesIndicesTheShapeOfTheValues) {
  const auto [values, indices] =
      max_pool_with_indices(input("x", {"batch", 2, 9}, DType::float16), {.kernel = {3}});
  EXPECT_EQ(to_string(values.type()), "float16 (batch, 2, 7)");
  EXPECT_EQ(to_string(indices.type()), "int64 (batch, 2, 7)");
}

TEST(PoolingInference, ShorthandsDefaultTheStrideToTheKernel) {
  const Symbol x = input("x", {1, 1, 9, 9});
  EXPECT_EQ(max_pool(x, {3, 2}).shape(), Shape({1, 1, 3, 4}));
  EXPECT_EQ(avg_pool(x, {3, 2}).shape(), Shape({1, 1, 3, 4}));
  EXPECT_EQ(max_pool(x, {3, 3}, {1, 2}, {1, 1}).shape(), Shape({1, 1, 9, 5}));
}

TEST(PoolingInference, SizesAre64Bit) {
  constexpr std::int64_t length = 10'000'000'001;
  EXPECT_EQ(max_pool(input("x", {1, 1, length}), {2}).shape(), Shape({1, 1, length / 2}));
}

TEST(PoolingAttributes, ComeFromText) {
  const Symbol y = make_op("Pooling",
                           {{"pool_type", "avg"},
                            {"kernel", "(3, 3)"},
                            {"stride", "[2, 2]"},
                            {"pooling_convention", "full"},
                            {"count_include_pad", "False"},
                            {"layout", "NHWC"}},
                           {input("x", {1, 8, 7, 5})});
  EXPECT_EQ(to_string(y.shape()), "(1, 4, 3, 5) NHWC");
  const auto& options = std::any_cast<const PoolOptions&>(y.node().attributes);
  EXPECT_EQ(options.type, avg);
  EXPECT_FALSE(options.count_include_pad);
}

TEST(PoolingAttributes, SurviveATripThroughText) {
  const Op& op = default_registry().at("Pooling");
  for (const std::uint64_t seed : seeds(60)) {
    const Problem problem = random_problem(static_cast<PoolType>(seed % 4), seed, Scope::tiny);
    const Tensor x = Tensor::zeros(Placement(problem.layout, problem.shape()).type(problem.dtype));
    const TextAttributes text = op.print(problem.options);
    const Symbol y = make_op("Pooling", text, {x});
    EXPECT_EQ(op.print(y.node().attributes), text);
    EXPECT_EQ(y.shape(), pool(Symbol(x), problem.options).shape()) << describe(problem);
  }
}

/// Makes the node "pool1" when it is called.
auto making(const TextAttributes& attributes, const Shape& shape = {1, 2, 8, 8},
            DType dtype = DType::float32) {
  return [=] { make_op("Pooling", attributes, {input("x", shape, dtype)}, "pool1"); };
}

TEST(PoolingErrors, NameTheNodeTheAttributeAndItsValue) {
  const TextAttributes bad_values{
      {"kernel", "(2, 0)"},      {"stride", "(1, -1)"},           {"dilation", "(0, 1)"},
      {"pad", "(-1, 0)"},        {"pad_begin", "(0, -2)"},        {"pad_end", "(1, 1, 1)"},
      {"pool_type", "median"},   {"pooling_convention", "round"}, {"layout", "NCHX"},
      {"divisor_override", "3"}, {"global_pool", "true"},         {"output_size", "(2, 2)"}};
  for (const auto& [name, value] : bad_values) {
    TextAttributes attributes{{"kernel", "(2, 2)"}};
    attributes[name] = value;
    EXPECT_THAT(making(attributes), FailsWith("Pooling \"pool1\"", name, value));
  }
  EXPECT_THAT(making({{"kernal", "(2, 2)"}}), FailsWith("pool1", "kernal"));
  EXPECT_THAT(making({{"output_size", "(0, 2)"}}), FailsWith("pool1", "output_size (0, 2)"));
}

TEST(PoolingErrors, OptionsThatContradictEachOther) {
  EXPECT_THAT(making({}), FailsWith("pool1", "kernel", "global_pool", "output_size"));
  EXPECT_THAT(making({{"kernel", "2, 2"}, {"pad", "1, 1"}, {"pad_end", "1, 0"}}),
              FailsWith("pad (1, 1)", "pad_end (1, 0)"));
  EXPECT_THAT(making({{"kernel", "2, 2"}, {"pad", "1, 1"}, {"pooling_convention", "same_upper"}}),
              FailsWith("same_upper", "pad (1, 1)"));
  EXPECT_THAT(making({{"global_pool", "1"}, {"stride", "2, 2"}}), FailsWith("stride", "(2, 2)"));
  EXPECT_THAT(making({{"global_pool", "1"}, {"pool_type", "avg"}, {"divisor_override", "0"}}),
              FailsWith("divisor_override 0"));
  for (const char* p : {"0.5", "nan", "inf"}) {
    EXPECT_THAT(making({{"global_pool", "1"}, {"pool_type", "lp"}, {"p_value", p}}),
                FailsWith("p_value", p));
  }
  EXPECT_THAT(
      making({{"global_pool", "1"}, {"pool_type", "lp"}, {"lp_signed", "1"}, {"p_value", "2.5"}}),
      FailsWith("lp_signed", "2.5"));
}

TEST(PoolingErrors, InputsThatDoNotFit) {
  const TextAttributes global{{"global_pool", "1"}};
  EXPECT_THAT(making({{"kernel", "9, 2"}}), FailsWith("pool1", "size 8", "kernel 9", "valid"));
  EXPECT_THAT(making(global, {4, 4}), FailsWith("pool1", "(4, 4)"));
  EXPECT_THAT(making(global, {1, 2, 3, 4, 5, 6}), FailsWith("(1, 2, 3, 4, 5, 6)"));
  EXPECT_THAT(making(global, {1, 2, 8}, DType::int32), FailsWith("pool1", "int32"));
  EXPECT_THAT(making({{"global_pool", "1"}, {"pool_type", "sum"}}, {1, 2, 8}, DType::int8),
              FailsWith("pool_type sum", "int8"));
  EXPECT_THAT(making({{"global_pool", "1"}, {"layout", "NWC"}}), FailsWith("NWC", "(1, 2, 8, 8)"));
  EXPECT_THAT(making({{"global_pool", "1"}, {"layout", "NHCW"}}), FailsWith("NHCW"));
  EXPECT_THAT(
      making({{"global_pool", "1"}, {"layout", "NCW"}}, Shape({1, 2, 8}).with_layout("NWC")),
      FailsWith("NCW", "NWC"));
  EXPECT_THAT(making({{"kernel", "4000000000000, 1"}, {"dilation", "4000000000000, 1"}}),
              FailsWith("kernel (4000000000000, 1)"));
}

TEST(PoolingErrors, WindowsWhoseOffsetsWouldOverflow) {
  const Tensor x = Tensor::zeros({1, 1, 2, 64}, DType::float32);
  const auto pooling = [&](const PoolOptions& options) { return [=] { pool(x, options); }; };
  constexpr std::int64_t far = max_elements / 2;
  EXPECT_THAT(pooling({.kernel = {1, 1}, .stride = {far, 1}, .pad_begin = {far, 0}}),
              FailsWith("(1, 1, 2, 64)", "2^56 elements"));
  constexpr std::int64_t wide = 1 << 30;
  EXPECT_THAT(pooling({.type = sum, .kernel = {wide, wide}, .pad_end = {wide - 1, wide - 1}}),
              FailsWith("1152921504606846976 taps"));
}

class PoolingInLittleMemory : public testing::Test {
  const MemoryLimit limit_{4 << 20};
};

TEST_F(PoolingInLittleMemory, RefusesATableOfWindowsThatWouldNotFit) {
  const Tensor x = Tensor::zeros({1, 1, 3}, DType::uint8);
  EXPECT_THAT([&] { adaptive_pool(x, max, {1 << 20}); }, FailsWith("memory", "table of windows"));
}

TEST_F(PoolingInLittleMemory, ShrinksOneAxisBeforeItGrowsAnother) {
  constexpr std::int64_t length = 4096;
  const Tensor x = Tensor::from({1, 1, 1, length}, std::vector<float>(length, 1));
  const PoolOptions options{.type = sum, .kernel = {length, length}, .pad = {length - 1, 0}};
  const Tensor y = pool(x, options);
  EXPECT_EQ(y.to_vector<float>(), std::vector<float>(length, length));
  EXPECT_EQ(pool_backward(y, x, y, options).to_vector<float>(),
            std::vector<float>(length, length * length));
}

TEST(PoolingErrors, AGradientOfTheWrongShape) {
  const Symbol x = input("x", {1, 2, 8});
  const Symbol y = pool(x, {.kernel = {2}});
  EXPECT_THAT([&] { pool_backward(x, x, y, {.kernel = {2}}); },
              FailsWith("PoolingBackward", "(1, 2, 7)", "(1, 2, 8)"));
  const Symbol dy = input("dy", y.shape().with_layout("NWC"));
  EXPECT_THAT([&] { pool_backward(dy, x, y, {.kernel = {2}}); }, FailsWith("NCW", "NWC"));
}

TARN_SUITE_ON_EVERY_TARGET(PoolingRequests);

TEST_P(PoolingRequests, CannotAddToIndices) {
  const std::array x{Tensor::zeros({1, 1, 2}, DType::float32, device())};
  const std::array outputs{Tensor(), Tensor::zeros({1, 1, 1}, DType::int64, device())};
  const auto add_to_indices = [&] {
    run_op_into(default_registry().at("Pooling"), PoolOptions{.global = true}, x, outputs,
                std::array{Request::null, Request::add});
  };
  EXPECT_THAT(add_to_indices, FailsWith("cannot add", "indices"));
}

TARN_SUITE_ON_EVERY_TARGET(PoolingGradient);

void expect_finite_differences(const Problem& problem, Device device) {
  SCOPED_TRACE(describe(problem));
  Random random(problem.seed);
  const Tensor x =
      random_tensor(random, Placement(problem.layout, problem.shape()).type(DType::float64), -4, 4);
  const Symbol x_symbol = input("x", ValueType::of(x.type()).shape, x.dtype());
  const Symbol y = pool(x_symbol, problem.options);
  const Tensor weights = random_tensor(random, y.type().concrete());
  Executor forward(Model({x_symbol}, {y}), {.device = device});
  Executor backward(Model({x_symbol}, gradients({y}, {x_symbol}, {weights})), {.device = device});
  const std::vector<double> dx = backward.run(x)[0].to_doubles();

  constexpr double step = 1e-6;
  const auto moved = [&](std::size_t element, double by) {
    const Tensor copy = x.clone();
    copy.data<double>()[element] += by;
    return forward.run(copy)[0].to_doubles();
  };
  for (std::size_t element = 0; element < dx.size(); ++element) {
    const std::vector<double> above = moved(element, step);
    const std::vector<double> below = moved(element, -step);
    double slope = 0;
    for (std::size_t i = 0; i < above.size(); ++i) {
      slope += weights.data<double>()[i] * (above[i] - below[i]) / (2 * step);
    }
    ASSERT_NEAR(dx[element], slope, 1e-6 * (1 + std::abs(slope))) << "element " << element;
  }
}

TEST_P(PoolingGradient, AgreesWithFiniteDifferences) {
  for (const PoolType type : {max, avg, sum, lp}) {
    for (const std::uint64_t seed : seeds(30)) {
      ASSERT_NO_FATAL_FAILURE(
          expect_finite_differences(random_problem(type, seed, Scope::tiny), device()));
    }
  }
}

TEST_P(PoolingGradient, WorksWithSizesThatAreOnlyKnownAtBind) {
  const Symbol x = input("x", {"batch", 1, "length"});
  const Symbol y = avg_pool(max_pool(x, {2}), {2});
  Executor executor(Model({x}, {y, gradients({y}, {x})[0]}), {.device = device()});
  const auto outputs = executor.run(Tensor::from<float>({1, 1, 5}, {1, 2, 6, 3, 9}));
  EXPECT_THAT(outputs[0].to_doubles(), ElementsAre(4));
  EXPECT_THAT(outputs[1].to_doubles(), ElementsAre(0, 0.5, 0.5, 0, 0));
  EXPECT_EQ(executor.run(Tensor::zeros({3, 1, 8}, DType::float32))[1].shape(), Dims({3, 1, 8}));
}

TEST(PoolingPlan, HasAWorkspaceOfOneByteAnOutputWhereThatFits) {
  const auto bytes = [](const PoolOptions& options) {
    return PoolingPlan(options, {2, 3, 300}, DType::float32).workspace_type().bytes();
  };
  EXPECT_EQ(bytes({.kernel = {255}}), 2 * 3 * 46);
  EXPECT_EQ(bytes({.kernel = {256}}), 2 * 3 * 45 * 2);
  EXPECT_EQ(bytes({.type = avg, .kernel = {2}}), 0);
}

TEST(PoolingPlan, RefusesWrongCalls) {
  const auto plan_for = [](PoolType type, DType dtype = DType::float32) {
    return PoolingPlan({.type = type, .kernel = {2}, .stride = {2}}, {1, 2, 8}, dtype);
  };
  const Tensor x = Tensor::zeros({1, 2, 8}, DType::float32);
  const Tensor y = Tensor::zeros({1, 2, 4}, DType::float32);
  const Tensor indices = Tensor::zeros(y.shape(), DType::int64);
  const Tensor inside_x = Tensor::view(x.data<float>() + 8, y.shape());

  EXPECT_THAT([&] { plan_for(max).forward(y, y); },
              FailsWith("x must be", "(1, 2, 8)", "(1, 2, 4)"));
  EXPECT_THAT([&] { plan_for(max).forward(x, indices); }, FailsWith("y must be", "int64"));
  EXPECT_THAT([&] { plan_for(max).forward(x, y, indices); }, FailsWith("workspace must be"));
  EXPECT_THAT([&] { plan_for(max).forward(x.with_layout("NWC"), y); }, FailsWith("NCW", "NWC"));
  EXPECT_THAT([&] { plan_for(max).forward(x, inside_x); }, FailsWith("overlaps"));
  EXPECT_THAT([&] { plan_for(avg).forward_with_indices(x, y, indices); }, FailsWith("only max"));
  EXPECT_THAT([&] { plan_for(max).backward(y, x); }, FailsWith("needs x and y", "workspace"));
  EXPECT_THAT([&] { plan_for(lp).backward(y, x); }, FailsWith("lp", "needs x and y"));
  EXPECT_THAT([&] { plan_for(avg).backward(y, y); }, FailsWith("dx must be"));
  EXPECT_THAT([&] { plan_for(avg).backward(inside_x, x); }, FailsWith("overlaps"));
  EXPECT_THAT([&] { plan_for(sum, DType::int8); }, FailsWith("Pooling", "int8"));
  EXPECT_THAT([&] { PoolingPlan({.global = true}, x.type(), {.threads = -1}); },
              FailsWith("threads", "-1"));
  EXPECT_THAT(
      [&] {
        plan_for(avg, DType::int8)
            .backward(Tensor::zeros(y.shape(), DType::int8), Tensor::zeros(x.shape(), DType::int8));
      },
      FailsWith("PoolingBackward", "int8"));
}

TEST(PoolingPlan, RunsAgainOnOtherBuffersAfterAMove) {
  PoolingPlan first({.type = sum, .kernel = {2}}, {1, 1, 3}, DType::float32);
  std::array<float, 3> x{1, 2, 4};
  std::array<float, 2> y{};
  first.forward(Tensor::view(x.data(), {1, 1, 3}), Tensor::view(y.data(), {1, 1, 2}));
  PoolingPlan second = std::move(first);
  second.forward(Tensor::from<float>({1, 1, 3}, {10, 20, 40}), Tensor::view(y.data(), {1, 1, 2}),
                 Request::add);
  EXPECT_THAT(y, ElementsAre(33, 66));
}

}  // namespace
}  // namespace tarn::test
