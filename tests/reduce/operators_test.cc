#include <gmock/gmock.h>

#include <cmath>
#include <functional>

#include "tarn/tarn.h"
#include "tests/support/expect_error.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

TEST(ReduceInference, KeepsNamesAndUnknowns) {
  const Symbol x = input("x", {"batch", 3, Dim(), 5});
  EXPECT_EQ(sum(x).shape(), Shape());
  EXPECT_EQ(mean(x, {.axes = {2, -1}}).shape(), (Shape{"batch", 3}));
  EXPECT_EQ(max(x, {.axes = {1}, .keepdims = true, .exclude = true}).shape(), (Shape{1, 3, 1, 1}));
  EXPECT_EQ(sum(x, {.noop_with_empty_axes = true}).shape(), x.shape());
  EXPECT_EQ(argmax(x).dtype(), DType::int64);
  EXPECT_EQ(sum(x, {.out_dtype = DType::float64}).dtype(), DType::float64);
  EXPECT_EQ(make_op("ReduceL2", {{"axes", "(1, 2)"}}, {x}).shape(), (Shape{"batch", 5}));

  const Symbol any = input("any", Shape::of_unknown_rank());
  EXPECT_EQ(sum(any).shape(), Shape());
  EXPECT_FALSE(sum(any, {.axes = {3}}).shape().has_rank());
}

TEST(ReduceInference, AxesCanBeAnInput) {
  const Symbol x = input("x", {2, 3});
  const Symbol axes = input("axes", {1}, DType::int64);
  const Symbol y = call_op("ReduceMean", ReduceOptions{}, x, axes);
  EXPECT_EQ(y.shape(), Shape{Dim()});

  const Tensor values = Tensor::from<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  Executor executor(Model({x, axes}, {y, gradients({y * y}, {x})[0]}));
  const auto over_rows = executor.run(values, Tensor::from<std::int64_t>({1}, {0}));
  EXPECT_THAT(over_rows[0].to_doubles(), ElementsAre(2.5, 3.5, 4.5));
  EXPECT_THAT(over_rows[1].to_doubles(), ElementsAre(2.5, 3.5, 4.5, 2.5, 3.5, 4.5));
  EXPECT_THAT(executor.run(values, Tensor::from<std::int64_t>({1}, {-1}))[0].to_doubles(),
              ElementsAre(2, 5));
}

TEST(ReduceInference, NamesWhatIsWrong) {
  const Symbol x = input("x", {2, 0, 3});
  const Symbol pair = input("pair", {2});
  EXPECT_THAT([&] { sum(x, {.axes = {3}}); }, FailsWith("ReduceSum", "axis 3", "(2, 0, 3)"));
  EXPECT_THAT([&] { sum(x, {.axes = {0, -3}}); }, FailsWith("(0, -3)", "twice"));
  EXPECT_THAT([&] { argmax(x, {.axes = {1}}); }, FailsWith("ArgMax", "axis 1", "empty"));
  EXPECT_THAT([&] { argmax(input("long", {129}), {.out_dtype = DType::int8}); },
              FailsWith("int8", "128"));
  EXPECT_THAT([&] { softmax(x, -4); }, FailsWith("Softmax", "axis -4"));
  EXPECT_THAT([&] { call_op("ReduceSum", ReduceOptions{}, x, pair); }, FailsWith("int64"));
  EXPECT_THAT([&] { sum_to(x, pair); }, FailsWith("SumTo", "(2, 0, 3)", "(2)"));
  EXPECT_THAT([&] { sum_to(pair, input("row", {1, 2})); }, FailsWith("(2)", "(1, 2)"));
  EXPECT_THAT([&] { fused_reduce(x, pair, x); }, FailsWith("FusedReduce", "(2, 0, 3)", "(2)"));
  EXPECT_THAT([&] { fused_reduce(x, x, x, x, {}); }, FailsWith("inner"));
  EXPECT_THAT([&] { fused_reduce(x, x, x, {.reduction = Reduction::l2}); }, FailsWith("l2"));
}

TEST(ReduceLayouts, StayWhereTheRankDoes) {
  const Symbol x = input("x", Shape{2, 5, 6, 3}.with_layout("NHWC"));
  EXPECT_EQ(mean(x, {.axes = {1, 2}, .keepdims = true}).shape().layout(), Layout("NHWC"));
  EXPECT_TRUE(mean(x, {.axes = {1, 2}}).shape().layout().empty());
  EXPECT_EQ(softmax(x).shape().layout(), Layout("NHWC"));
}

TEST(ReduceLayouts, TailsStayOutOfResults) {
  Random random(1);
  const Tensor plain =
      cast(random_tensor(random, {{2, 5, 3, 3}, DType::int8}, -9, 0), DType::float32);
  const Tensor x = to_layout(plain, "NCHW4c");
  const ReduceOptions spatial{.axes = {2, 3}, .keepdims = true};
  EXPECT_TRUE(same_bits(max(x, spatial), to_layout(max(plain, spatial), "NCHW4c")));
  EXPECT_EQ(sum_to(x, x).type(), x.type());
  EXPECT_TRUE(same_bits(sum_to(x, x), x));
  EXPECT_TRUE(same_bits(fused_reduce(x, x, Tensor::scalar(0.0F)), sum_square(plain)));

  const Tensor ones = ones_like(x.with_layout({}));
  EXPECT_TRUE(same_bits(sum_to(ones, x), ones_like(x)));

  const Tensor one_channel = to_layout(Tensor::zeros({2, 1, 3, 3}, DType::float32), "NCHW4c");
  EXPECT_THAT([&] { max(x); }, FailsWith("NCHW4c", "to_layout"));
  EXPECT_THAT([&] { logsumexp(x, spatial); }, FailsWith("NCHW4c", "to_layout"));
  EXPECT_THAT([&] { sum_to(x, one_channel); }, FailsWith("NCHW4c", "to_layout"));
  EXPECT_THAT([&] { fused_reduce(x, x, Tensor::scalar(0.0F), {.outer = BinaryOp::div}); },
              FailsWith("to_layout"));
}

using Function = std::function<Symbol(const Symbol&)>;

TARN_SUITE_ON_EVERY_TARGET(ReduceGradients);

/// Compares the gradient of a weighted sum of `function(x)` with central differences.
void expect_right_gradient(Device device, const Function& function, const Tensor& at) {
  const Symbol x = input("x", Shape::of_unknown_rank(), DType::float64);
  const Symbol y = function(x);
  Random random(7);
  const Tensor weights = random_tensor(random, Executor(Model({x}, {y})).run(at)[0].type());
  const Symbol loss = nansum(y * weights);
  Executor executor(Model({x}, {loss}));
  const Model backward({x}, gradients({loss}, {x}));
  const std::vector<double> gradient =
      Executor(backward, {.device = device}).run(at)[0].to_doubles();
  for (std::int64_t i = 0; i < at.size(); ++i) {
    const auto loss_at = [&](double shift) {
      const Tensor moved = at.clone();
      moved.data<double>()[i] += shift;
      return executor.run(moved)[0].to_doubles()[0];
    };
    constexpr double step = 1e-6;
    EXPECT_NEAR(gradient[i], (loss_at(step) - loss_at(-step)) / (2 * step), 1e-7)
        << "element " << i;
  }
}

Tensor point(const Dims& shape) {
  Random random(3);
  return random_tensor(random, {shape, DType::float64}, -1.5, 1.5);
}

TEST_P(ReduceGradients, MatchFiniteDifferences) {
  for (const char* op :
       {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceNanSum",
        "ReduceNanProd", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"}) {
    for (const ReduceOptions& options : {ReduceOptions{}, ReduceOptions{.axes = {0, -1}},
                                         ReduceOptions{.axes = {1}, .keepdims = true},
                                         ReduceOptions{.axes = {2}, .exclude = true}}) {
      SCOPED_TRACE(op + to_string(options.axes));
      expect_right_gradient(
          device(), [&](const Symbol& x) { return call_op(op, options, x); }, point({2, 3, 2}));
    }
  }
}

TEST_P(ReduceGradients, MatchFiniteDifferencesAtZerosAndNaN) {
  const ReduceOptions rows{.axes = {1}};
  const Tensor zeros = tensor_of({{3, 3}, DType::float64}, {2, 0, 3, 0, 5, 0, 1, 2, 3});
  expect_right_gradient(device(), [&](const Symbol& x) { return prod(x, rows); }, zeros);
  const Tensor gaps = tensor_of({{2, 3}, DType::float64}, {2, NAN, 3, NAN, 0, 4});
  expect_right_gradient(device(), [&](const Symbol& x) { return nanprod(x, rows); }, gaps);
  expect_right_gradient(device(), [&](const Symbol& x) { return nansum(x, rows); }, gaps);
}

TEST_P(ReduceGradients, OfAProductSurviveItsOverflowAndUnderflow) {
  const Symbol x = input("x", {2});
  Executor executor(Model({x}, gradients({prod(x)}, {x})), {.device = device()});
  for (const float size : {0x1p100F, 0x1p-100F}) {
    EXPECT_THAT(executor.run(Tensor::from({2}, {size, 3 * size}))[0].to_vector<float>(),
                testing::ElementsAre(3 * size, size));
  }
}

TEST_P(ReduceGradients, OfTheOtherOperatorsMatchFiniteDifferences) {
  const Tensor row = point({3, 1});
  const Function functions[] = {
      [](const Symbol& x) { return softmax(x, 1); },
      [](const Symbol& x) { return log_softmax(x, 0); },
      [&](const Symbol& x) { return sum_to(x, row); },
      [&](const Symbol& x) { return fused_reduce(x, sum(x, {.axes = {0}}), row); },
      [&](const Symbol& x) {
        return fused_reduce(x, row, x * x, row, {Reduction::mean, BinaryOp::mul, BinaryOp::sub});
      },
      // A second derivative.
      [](const Symbol& x) { return gradients({exp(mean(x, {.axes = {1}}))}, {x})[0]; }};
  for (const Function& function : functions)
    expect_right_gradient(device(), function, point({2, 3, 2}));
}

std::vector<double> gradient_at(Device device, const Function& function, const Tensor& at) {
  const Symbol x = input("x", at.shape(), at.dtype());
  return Executor(Model({x}, gradients({function(x)}, {x})), {.device = device})
      .run(at)[0]
      .to_doubles();
}

TEST_P(ReduceGradients, OfAProductSurviveTheRangeOfFloat64) {
  const Function product = [](const Symbol& x) { return prod(x); };
  for (const double size : {1e150, 1e-150}) {
    const auto near = [&](double factor) {
      return testing::DoubleNear(factor * size * size, 1e-11 * size * size);
    };
    const Tensor x = Tensor::from({3}, {size, -2 * size, 3 * size});
    EXPECT_THAT(gradient_at(device(), product, x), ElementsAre(near(-6), near(3), near(-2)));
  }
}

TEST_P(ReduceGradients, AreSplitEvenlyAmongTies) {
  const Function largest = [](const Symbol& x) { return max(x); };
  EXPECT_THAT(gradient_at(device(), largest, tensor_of({{4}}, {7, 1, 7, 2})),
              ElementsAre(0.5, 0, 0.5, 0));
  EXPECT_THAT(gradient_at(device(), largest, tensor_of({{2}}, {7, NAN})), ElementsAre(0.5, 0.5));
  const Function rounded = [](const Symbol& x) { return min(x, {.out_dtype = DType::float16}); };
  EXPECT_THAT(gradient_at(device(), rounded, tensor_of({{2}}, {0.1, 0.2})), ElementsAre(1, 0));
}

TEST_P(ReduceGradients, StayFiniteAtTheEdges) {
  const Function length = [](const Symbol& x) { return norm(x); };
  EXPECT_THAT(gradient_at(device(), length, tensor_of({{2}}, {0, 0})), ElementsAre(0, 0));
  const Tensor halves = Tensor::zeros({1 << 17}, DType::float16);
  EXPECT_EQ(gradient_at(device(), [](const Symbol& x) { return mean(x); }, halves)[5], 0x1p-17);
  EXPECT_EQ(gradient_at(device(), [](const Symbol& x) { return max(x); }, halves)[5], 0x1p-17);
}

TEST_P(ReduceGradients, AreComputedInTheWiderType) {
  const ReduceOptions wide{.out_dtype = DType::float32};
  const auto halves = [](const std::vector<double>& values) {
    return tensor_of({{std::ssize(values)}, DType::float16}, values);
  };
  const Function scaled_mean = [&](const Symbol& x) { return mean(x, wide) * 65536; };
  EXPECT_THAT(gradient_at(device(), scaled_mean, halves({1, 1, 1, 1})), testing::Each(16384));
  const Function length = [&](const Symbol& x) { return norm(x, wide); };
  EXPECT_THAT(gradient_at(device(), length, halves({4e4, 4e4, 4e4, 4e4})), testing::Each(0.5));
  const Function scaled_squares = [](const Symbol& x) { return sum_square(x) * 40000; };
  EXPECT_THAT(gradient_at(device(), scaled_squares, halves({0.25})), ElementsAre(20000));
  const Function smooth_max = [](const Symbol& x) { return logsumexp(x); };
  EXPECT_THAT(gradient_at(device(), smooth_max, tensor_of({{2}}, {1e8, 1e8})), testing::Each(0.5));
}

TEST_P(ReduceGradients, KeepTailsZero) {
  Random random(5);
  const Tensor plain = random_tensor(random, {{2, 5, 3, 3}});
  const auto gradient_for = [](const Tensor& at) {
    const Symbol x = input("x", {at.shape(), at.layout()});
    const ReduceOptions spatial{.axes = {2, 3}, .keepdims = true};
    const Symbol y = max(x, spatial) / norm(x, spatial) + mean(x, spatial);
    return Executor(Model({x}, gradients({y}, {x})), {.device = device()}).run(at)[0];
  };
  EXPECT_THAT(gradient_for(to_layout(plain, "NCHW4c")).to_doubles(),
              testing::Pointwise(testing::DoubleNear(1e-6),
                                 to_layout(gradient_for(plain), "NCHW4c").to_doubles()));
}

}  // namespace
}  // namespace tarn::test
