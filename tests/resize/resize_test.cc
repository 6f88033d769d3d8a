#include "tarn/ops/resize.h"

#include <cmath>

#include "tarn/ops/gradients.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/shape.h"
#include "tarn/runtime/executor.h"
#include "tests/resize/resize_oracle.h"
#include "tests/support/expect_error.h"
#include "tests/support/memory_limit.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

ResizeProblem draw_problem(Random& random, std::int64_t most_elements) {
  ResizeProblem problem;
  ResizeOptions& options = problem.options;
  options.mode = static_cast<Interpolation>(draw(random, 0, 2));
  options.coordinates = static_cast<ResizeCoordinates>(draw(random, 0, 6));
  options.rounding = static_cast<ResizeRounding>(draw(random, 0, 4));
  options.antialias = options.mode != Interpolation::nearest && draw(random, 0, 1) == 1;
  options.exclude_outside = draw(random, 0, 1) == 1;
  options.cubic_coefficient = pick(random, std::array{-0.5, -0.75});
  options.extrapolation_value = static_cast<double>(draw(random, 0, 2));
  constexpr std::array sizes{1, 2, 3, 5, 8, 16, 19, 40, 70};
  const std::int64_t rank = draw(random, 1, 5);
  for (int axis = 0; axis < rank; ++axis) {
    problem.shape.push_back(pick(random, sizes));
    if (draw(random, 0, 1) == 0) continue;
    options.axes.push_back(axis);
    options.size.push_back(draw(random, 0, 2) == 0 ? 2 * problem.shape.back()
                                                   : pick(random, sizes));
  }
  if (options.axes.empty() || problem.shape.product() > most_elements ||
      problem.output_shape().product() > most_elements) {
    return draw_problem(random, most_elements);
  }
  if (options.coordinates == ResizeCoordinates::tf_crop_and_resize) {
    for (int i = 0; i < 2 * options.axes.size(); ++i) {
      problem.region.push_back(static_cast<float>(draw(random, -2, 10)) / 8);
    }
  }
  return problem;
}

double tolerance(DType dtype) {
  switch (dtype) {
    case DType::float64: return 1e-12;
    case DType::float32: return 1e-5;
    case DType::float16: return 2e-3;
    case DType::bfloat16: return 2e-2;
    default: return 0;
  }
}

/// Runs the operator with `leading` before the problem's lists, and compares with `expected`.
void check(const char* op, const ResizeProblem& problem, std::vector<Tensor> leading,
           const Tensor& initial, Request request, std::vector<double> expected) {
  ResizeOptions options = problem.options;
  if (!problem.region.empty()) {
    leading.push_back(tensor_of({{options.size.size()}, DType::int64},
                                {options.size.begin(), options.size.end()}));
    leading.push_back(Tensor::from({std::ssize(problem.region)}, problem.region));
    options.size = {};
  }
  const Guarded output(initial, leading[0].device());
  run_op_into(default_registry().at(op), options, leading, std::array{output.tensor()},
              std::array{request});
  const std::vector<double> before = initial.to_doubles();
  const std::vector<double> actual = output.tensor().to_doubles();
  const DType dtype = initial.dtype();
  const double scale =
      std::max(1.0, std::max(std::ranges::max(expected), -std::ranges::min(expected)));
  const double allowed = is_floating(dtype) ? tolerance(dtype) * scale : 0.5001;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (request == Request::add) expected[i] += before[i];
    if (dtype == DType::uint8) expected[i] = std::clamp(expected[i], 0.0, 255.0);
    if (std::abs(actual[i] - expected[i]) <= allowed) continue;
    FAIL() << op << " gives " << actual[i] << " at " << i << ", not " << expected[i];
  }
}

TARN_SUITE_ON_EVERY_TARGET(ResizeKernels);

TEST_P(ResizeKernels, MatchDenseMatrices) {
  constexpr std::array dtypes{DType::float32,  DType::float32, DType::float64, DType::float16,
                              DType::bfloat16, DType::uint8,   DType::int8,    DType::int32};
  for (const std::uint64_t seed : seeds(300)) {
    Random random(seed);
    const bool is_large = device().is_cpu() && seed % 8 == 0;
    const ResizeProblem problem = draw_problem(random, is_large ? 80'000 : 1'500);
    const DType dtype = pick(random, dtypes);
    const Request request = is_floating(dtype) && seed % 3 == 0 ? Request::add : Request::write;
    SCOPED_TRACE(testing::Message()
                 << "seed " << seed << ": " << to_string(dtype) << " " << to_string(problem.shape)
                 << " to " << to_string(problem.output_shape()));
    const double most = is_floating(dtype) ? 1 : dtype == DType::uint8 ? 256 : 40;
    const double least = dtype == DType::uint8 ? 0 : -most;
    const Tensor x = random_tensor(random, {problem.shape, dtype}, least, most);
    const Tensor dy = random_tensor(random, {problem.output_shape(), dtype}, least, most);
    // A GPU uses packs only on aligned tensors.
    const Guarded odd_x(x, device());
    const Tensor given_x = seed % 2 == 0 ? odd_x.tensor() : x.to(device());
    check("Resize", problem, {given_x}, dy, request, problem.forward(x.to_doubles()));
    if (!is_floating(dtype)) continue;
    const Guarded odd_dy(dy, device());
    check("ResizeBackward", problem, {odd_dy, given_x}, x, request,
          problem.backward(dy.to_doubles()));
  }
}

TEST_P(ResizeKernels, DoubleChannelsLastImages) {
  Random random(1);
  for (const Interpolation mode : {Interpolation::nearest, Interpolation::linear}) {
    for (const DType dtype : {DType::float32, DType::float16}) {
      const ResizeProblem problem{
          {2, 3, 5, 24}, {.mode = mode, .axes = {1, 2}, .size = {6, 10}}, {}};
      const Tensor x = random_tensor(random, {problem.shape, dtype, "NHWC"});
      const Tensor y = rescale(x.to(device()), 2, {.mode = mode});
      EXPECT_EQ(y.type(), (TensorType{{2, 6, 10, 24}, dtype, "NHWC"}));
      EXPECT_THAT(y.to_doubles(), testing::Pointwise(testing::DoubleNear(tolerance(dtype)),
                                                     problem.forward(x.to_doubles())));
    }
  }
}

TEST_P(ResizeKernels, NearestKeepsEveryBit) {
  Random random(2);
  for (const DType dtype : all_dtypes) {
    for (const std::int64_t inner : {1, 32}) {
      const auto width = static_cast<std::int64_t>(size_of(dtype));
      const Tensor x = random_tensor(random, {{2, 9, inner * width}, DType::uint8}, 0,
                                     dtype == DType::boolean ? 2 : 256)
                           .viewed_as({{2, 9, inner}, dtype});
      const ResizeOptions options{.mode = Interpolation::nearest, .axes = {1}};
      EXPECT_TRUE(same_bits(resize(resize(x.to(device()), {27}, options), {9}, options), x))
          << to_string(dtype);
    }
  }
}

TEST_P(ResizeKernels, InfinityReachesOnlyItsNeighbours) {
  Tensor x = Tensor::zeros({12}, DType::float32);
  x.data<float>()[2] = INFINITY;
  const std::vector<double> y = resize(x.to(device()), {24}).to_doubles();
  for (std::size_t i = 0; i < y.size(); ++i) EXPECT_EQ(y[i], i >= 3 && i <= 6 ? INFINITY : 0) << i;
}

TEST_P(ResizeKernels, AnEmptyResultHasAZeroGradient) {
  const Symbol x = input("x", {2, 3});
  Executor executor(Model({x}, gradients({resize(x, {0})}, {x})), {.device = device()});
  EXPECT_THAT(executor.run(Tensor::from<float>({2, 3}, {1, 2, 3, 4, 5, 6}))[0].to_doubles(),
              ElementsAre(0, 0, 0, 0, 0, 0));
}

TEST(Resize, GivesKnownValues) {
  const Tensor x = Tensor::from<float>({1, 1, 2}, {0, 4});
  EXPECT_THAT(rescale(x, 2).to_doubles(), ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(resize(x, {5}, {.coordinates = ResizeCoordinates::align_corners}).to_doubles(),
              ElementsAre(0, 1, 2, 3, 4));
  // The scale counts, not the ratio of the sizes.
  EXPECT_THAT(resize_to(x, Tensor::from<float>({1}, {1.6F})).to_doubles(),
              testing::Pointwise(testing::DoubleNear(1e-6), {0.0, 1.75, 4.0}));
}

TEST(Resize, InfersWhatItCan) {
  const Symbol x = input("x", {"batch", 3, 10, "width"});
  EXPECT_EQ(rescale(x, 0.7).shape(), (Shape{"batch", 3, 7, Dim()}));
  EXPECT_EQ(resize_to(x, Tensor::from<float>({2}, {0.7F, 1})).shape(),
            (Shape{"batch", 3, 7, "width"}));
  EXPECT_EQ(resize(x, {4, 6}).shape(), (Shape{"batch", 3, 4, 6}));
  EXPECT_EQ(resize_to(x, Tensor::from<float>({4}, {1, 1, 2, 1})).shape(),
            (Shape{"batch", 3, 20, "width"}));
  EXPECT_EQ(resize_to(x, input("sizes", {2}, DType::int64)).shape(),
            (Shape{"batch", 3, Dim(), Dim()}));
  EXPECT_FALSE(rescale(input("x", Shape::of_unknown_rank()), 2).shape().has_rank());
  const Symbol image = input("image", {3, 30, 40});
  EXPECT_EQ(resize(image, {6, 6}, {.aspect_ratio = AspectRatio::not_smaller}).shape(),
            (Shape{3, 6, 8}));
  EXPECT_EQ(resize(image, {8, 8}, {.aspect_ratio = AspectRatio::not_larger}).shape(),
            (Shape{3, 6, 8}));
}

TEST(Resize, FollowsItsInputsOrderForwardAndBackward) {
  const Symbol last = input("x", {2, 30, 20, 64});
  const Symbol scales = Tensor::from<float>({4}, {1, 1, 2, 1.5});
  const Symbol y = transpose(resize_to(transpose(last, {0, 3, 1, 2}), scales), {0, 2, 3, 1});
  const Symbol dy = input("dy", y.shape());
  const Model model({last, dy}, {y, gradients({y}, {last}, {dy})[0]});
  Random random(3);
  const std::vector inputs{random_tensor(random, last.type().concrete()),
                           random_tensor(random, dy.type().concrete())};
  Executor optimised(model, {.threads = 3});
  EXPECT_EQ(optimised.prepare_for(inputs).kernel_count, 2);
  const std::vector<Tensor> results = optimised.run(inputs);
  const std::vector<Tensor> alone = Executor(model, {.threads = 1}).run(inputs);
  const std::vector<Tensor> plain = Executor(model, {.optimize = false}).run(inputs);
  for (const std::size_t i : {0, 1}) {
    EXPECT_TRUE(same_bits(results[i], alone[i]));
    EXPECT_THAT(
        results[i].to_doubles(),
        testing::Pointwise(testing::DoubleNear(tolerance(DType::float32)), plain[i].to_doubles()));
  }
}

TEST(Resize, RefusesBadOptions) {
  const Tensor x = Tensor::zeros({1, 4, 4}, DType::float32);
  EXPECT_THAT([&] { resize(x, {}); }, FailsWith("Resize", "exactly one of"));
  EXPECT_THAT([&] { resize(x, {-1}); }, FailsWith("-1 is not a possible size"));
  EXPECT_THAT([&] { rescale(x, NAN); }, FailsWith("scale must be above 0"));
  EXPECT_THAT([&] { rescale(x, 1e30); }, FailsWith("not a possible size"));
  EXPECT_THAT([&] { rescale(x, 1e12); }, FailsWith("limit"));
  EXPECT_THAT([&] { resize(x, {1, 2, 3, 4}); }, FailsWith("4 sizes", "(1, 4, 4)"));
  EXPECT_THAT([&] { resize(x, {2, 2}, {.axes = {2, -1}}); }, FailsWith("twice"));
  EXPECT_THAT([&] { resize(Tensor::zeros({0}, DType::float32), {2}); }, FailsWith("is empty"));
  EXPECT_THAT([&] { resize(Tensor::zeros({1}, DType::int64), {2}); }, FailsWith("nearest"));
  const Tensor size = Tensor::from<std::int64_t>({1}, {2});
  EXPECT_THAT([&] { crop_and_resize(x, size, Tensor::from<float>({1}, {0})); },
              FailsWith("region"));
  const ResizeOptions fitting{.aspect_ratio = AspectRatio::not_larger};
  EXPECT_THAT([&] { resize_to(flatten(x), list_of({}), fitting); }, FailsWith("got 0 sizes"));
}

TEST(Resize, CountsItsTablesAndTilesAgainstTheMemoryLimit) {
  const auto resizing = [](const Dims& from, const Dims& to, bool antialias = false) {
    return [=] { resize(Tensor::zeros(from, DType::float32), to, {.antialias = antialias}); };
  };
  const MemoryLimit limit(1 << 20);
  EXPECT_THAT(resizing({2}, {100'000}), FailsWith("out of memory", "table"));
  EXPECT_THAT(resizing({6'000}, {60}, true), FailsWith("out of memory", "table"));
  EXPECT_THAT(resizing({2, 1, 1000}, {1, 1000, 1}), FailsWith("out of memory", "tile"));
}

}  // namespace
}  // namespace tarn::test
