#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <limits>

#include "core/fail.h"
#include "tarn/tarn.h"
#include "tests/reduce/reduce_oracle.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// In the order of Reduction.
constexpr const char* operators[] = {"ReduceSum", "ReduceMean",      "ReduceProd",      "ReduceMax",
                                     "ReduceMin", "ReduceNanSum",    "ReduceNanProd",   "ReduceL1",
                                     "ReduceL2",  "ReduceSumSquare", "ReduceLogSumExp", "ArgMax",
                                     "ArgMin"};

TARN_SUITE_ON_EVERY_TARGET(ReduceKernels);

/// One problem in ten is long enough to be cut into chunks.
Dims shape_for(Random& random) {
  return random_shape(random, draw(random, 0, 9) == 0 ? 150'000 : 12'000);
}

DType random_dtype(Random& random) {
  return pick(random, std::array{DType::float32, DType::float32, pick(random, floating_dtypes),
                                 pick(random, all_dtypes)});
}

ReduceOptions reducing_to(const Dims& target) {
  ReduceOptions options{.keepdims = true, .noop_with_empty_axes = true};
  for (int axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == 1) options.axes.push_back(axis);
  }
  return options;
}

/// Runs an operator on guarded tensors, either writing its output or adding to it.
void check(Random& random, Device device, const char* op, const Attributes& attributes,
           const std::vector<Tensor>& inputs, const TensorType& result, Expected expected,
           DType computed_in) {
  std::deque<Guarded> guarded;
  for (const Tensor& input : inputs) guarded.emplace_back(input, device);
  const Guarded output(result, device);
  const bool adds = result.dtype != DType::boolean && draw(random, 0, 3) == 0;
  if (adds) {
    const Tensor before = random_tensor(random, result, 0, 4);
    output.tensor().copy_from(before);
    if (!is_floating(result.dtype)) {
      for (double& value : expected.values) value = std::trunc(value);
    }
    add_to(expected, before);
  }
  run_op_into(default_registry().at(op), attributes,
              std::vector<Tensor>(guarded.begin(), guarded.end()), std::array{output.tensor()},
              std::array{adds ? Request::add : Request::write});
  EXPECT_TRUE(matches(output, expected, computed_in)) << (adds ? "adding" : "writing");
}

TEST_P(ReduceKernels, MatchTheOracle) {
  for (const auto seed : seeds(700)) {
    Random random(seed);
    const auto reduction = static_cast<Reduction>(draw(random, 0, std::ssize(operators) - 1));
    const TensorType type{shape_for(random), random_dtype(random)};
    const Dims target = random_narrowing(random, type.shape);
    ReduceOptions options = reducing_to(target);
    const bool has_roots = reduction == Reduction::l2 || reduction == Reduction::logsumexp;
    if (reduction >= Reduction::argmax) {
      options.out_dtype = draw(random, 0, 3) == 0 ? DType::int32 : DType::int64;
      options.select_last_index = draw(random, 0, 1) == 0;
    } else if (draw(random, 0, 5) == 0 || (has_roots && !is_floating(type.dtype))) {
      options.out_dtype = pick(random, floating_dtypes);
    }
    const TensorType result{target, options.out_dtype.value_or(type.dtype)};
    const char* const op = operators[static_cast<int>(reduction)];
    SCOPED_TRACE(fmt::format("seed {}: {} of {} to {}", seed, op, type, result));

    const Tensor x = random_input(random, type, reduction);
    check(random, device(), op, options, {x}, result,
          expected_reduction(reduction, x.to_doubles(), type.shape, target,
                             options.select_last_index),
          result.dtype == DType::float64 ? DType::float64 : type.dtype);
  }
}

struct FusedFunction {
  BinaryOp op;
  double (*apply)(double, double);
};

constexpr FusedFunction fused_functions[] = {
    {BinaryOp::mul, [](double a, double b) { return a * b; }},
    {BinaryOp::sub, [](double a, double b) { return a - b; }},
    {BinaryOp::maximum, [](double a, double b) { return std::max(a, b); }},
    {BinaryOp::less, [](double a, double b) { return a < b ? 1.0 : 0.0; }}};

std::vector<double> applied(const FusedFunction& function, std::vector<double> a,
                            const std::vector<double>& b) {
  std::ranges::transform(a, b, a.begin(), function.apply);
  return a;
}

/// Small whole numbers, on which the functions are exact in every type.
Tensor whole_numbers(Random& random, const Dims& shape, DType dtype) {
  return cast(random_tensor(random, {shape, DType::int8}, dtype < DType::uint8 ? -5 : 0, 5), dtype);
}

TEST_P(ReduceKernels, FusedReduceMatchesTheOracle) {
  for (const auto seed : seeds(250)) {
    Random random(seed);
    const Dims shape = shape_for(random);
    const DType dtype = draw(random, 0, 1) == 0 ? DType::float32 : pick(random, floating_dtypes);
    // One operand has the whole shape, and the others any that broadcasts to it.
    const std::int64_t count = draw(random, 2, 3);
    const std::int64_t whole = draw(random, 0, count - 1);
    std::vector<Tensor> inputs;
    for (std::int64_t i = 0; i < count; ++i) {
      inputs.push_back(whole_numbers(random, i == whole ? shape : random_narrowing(random, shape),
                                     i == 0 ? dtype : random_dtype(random)));
    }
    const FusedFunction outer = pick(random, fused_functions);
    const FusedFunction inner = pick(random, fused_functions);
    FusedReduceOptions options{
        pick(random, std::array{Reduction::sum, Reduction::sum, Reduction::mean, Reduction::min}),
        outer.op};
    std::vector<double> values = broadcast_values(inputs[1], shape);
    if (count == 3) {
      options.inner = inner.op;
      values = applied(inner, values, broadcast_values(inputs[2], shape));
    }
    values = applied(outer, broadcast_values(inputs[0], shape), values);

    const TensorType result{draw(random, 0, 4) == 0 ? shape : random_narrowing(random, shape),
                            dtype};
    SCOPED_TRACE(fmt::format("seed {}: {} to {}", seed, shape, result));
    inputs.push_back(Tensor::zeros(result));
    check(random, device(), "FusedReduce", options, inputs, result,
          expected_reduction(options.reduction, values, shape, result.shape), dtype);
  }
}

TEST_P(ReduceKernels, SoftmaxMatchesTheOracle) {
  for (const auto seed : seeds(120)) {
    Random random(seed);
    const TensorType type{random_shape(random, 25'000), pick(random, floating_dtypes)};
    if (type.shape.empty()) continue;
    const auto axis = static_cast<int>(draw(random, 0, type.shape.size() - 1));
    const bool logarithm = draw(random, 0, 1) == 0;
    SCOPED_TRACE(fmt::format("seed {}: axis {} of {}", seed, axis, type));
    const Tensor x = random_tensor(random, type, -8, 8);
    check(random, device(), logarithm ? "LogSoftmax" : "Softmax", SoftmaxOptions{axis}, {x}, type,
          expected_softmax(x, axis, logarithm), type.dtype);
  }
}

Tensor list_of(Device device, const std::vector<double>& values, DType dtype = DType::float32) {
  return tensor_of({{std::ssize(values)}, dtype}, values).to(device);
}

Tensor filled(Device device, const Dims& shape, double value, DType dtype = DType::float32) {
  return broadcast_to(tensor_of({{}, dtype}, {value}), shape).to(device);
}

double value_of(const Tensor& scalar) { return scalar.to_doubles().at(0); }

TEST_P(ReduceKernels, LongSumsStayAccurate) {
  EXPECT_THAT(mean(filled(device(), {20'000'000, 2}, 1), {.axes = {0}}).to_doubles(), Each(1.0));
  EXPECT_EQ(value_of(mean(filled(device(), {65'520}, 1, DType::float16))), 1);
  // Adding a million of these one by one is off by one part in a hundred.
  constexpr float tenth = 0.1F;
  for (const Dims& shape : {Dims{1, 1'000'000, 1}, Dims{2, 300'000, 3}, Dims{1, 100'000, 24}}) {
    EXPECT_THAT(mean(filled(device(), shape, tenth), {.axes = {1}}).to_doubles(),
                Each(testing::DoubleNear(tenth, 3e-6 * tenth)));
  }
}

TEST_P(ReduceKernels, IntegersAccumulateWideAndExactly) {
  const Tensor bytes = filled(device(), {1000}, 200, DType::uint8);
  EXPECT_EQ(value_of(mean(bytes)), 200);
  EXPECT_EQ(value_of(sum(bytes, {.out_dtype = DType::int32})), 200'000);
  EXPECT_EQ(value_of(mean(list_of(device(), {-3, -4}, DType::int8))), -3);
  EXPECT_EQ(value_of(mean(filled(device(), {16}, 0x1p60, DType::int64))), 0x1p60);
  constexpr std::uint64_t top = std::uint64_t{1} << 63;
  const Tensor huge = Tensor::from<std::uint64_t>({3}, {top + 1, 5, top + 2}).to(device());
  EXPECT_THAT(max(huge).to_vector<std::uint64_t>(), ElementsAre(top + 2));
  EXPECT_THAT(sum(huge).to_vector<std::uint64_t>(), ElementsAre(8));
  EXPECT_EQ(value_of(argmax(huge)), 2);
}

TEST_P(ReduceKernels, ALongMeanOfIntegersIsTruncatedBeforeItIsAdded) {
  // Long enough for a second pass, which must stay in integers too.
  std::vector<std::int32_t> values(100'000, -1);
  values[0] = 0;
  const Tensor x = Tensor::from({std::ssize(values)}, values).to(device());
  const Tensor total = Tensor::scalar<std::int32_t>(5).to(device());
  run_op_into(default_registry().at("ReduceMean"), ReduceOptions{}, std::array{x},
              std::array{total}, std::array{Request::add});
  EXPECT_EQ(value_of(total), 5);
}

TEST_P(ReduceKernels, NormsNeitherOverflowNorUnderflow) {
  const Tensor rows = tensor_of({{5, 2}}, {3e30, 4e30, 3e-30, 4e-30, 3, 4, 0, 0, infinity, 1});
  EXPECT_THAT(
      norm(rows.to(device()), {.axes = {1}}).to_vector<float>(),
      testing::Pointwise(testing::FloatEq(), std::vector<float>{5e30F, 5e-30F, 5, 0, INFINITY}));
  EXPECT_DOUBLE_EQ(value_of(norm(list_of(device(), {3e300, 4e300}, DType::float64))), 5e300);
  EXPECT_DOUBLE_EQ(value_of(norm(list_of(device(), {3e-300, 4e-300}, DType::float64))), 5e-300);
  EXPECT_NEAR(value_of(norm(filled(device(), {250'000}, 1e30))), 5e32, 5e26);
  EXPECT_EQ(value_of(norm(list_of(device(), {3000, 4000}, DType::float16))), 5000);
}

TEST_P(ReduceKernels, ExponentialsDoNotOverflow) {
  EXPECT_FLOAT_EQ(value_of(logsumexp(list_of(device(), {1000, 1000}))), 1000 + std::log(2));
  EXPECT_FLOAT_EQ(value_of(logsumexp(list_of(device(), {-1000, -infinity}))), -1000);
  EXPECT_EQ(value_of(logsumexp(list_of(device(), {-infinity, -infinity}))), -infinity);
  const Tensor logits = list_of(device(), {1e4, -infinity, 1e4, 0});
  EXPECT_THAT(softmax(logits).to_doubles(), ElementsAre(0.5, 0, 0.5, 0));
  const std::vector<double> logs = log_softmax(logits).to_doubles();
  EXPECT_FLOAT_EQ(logs[0], -std::log(2));
  EXPECT_EQ(logs[1], -infinity);
  EXPECT_FLOAT_EQ(logs[3], -1e4 - std::log(2));
  EXPECT_THAT(softmax(list_of(device(), {1, nan, 2})).to_doubles(), Each(IsNan()));
}

TEST_P(ReduceKernels, PositionsAreOfTheFirstExtremeOrNaN) {
  const Tensor ties = list_of(device(), {1, 7, 0, 7, 0});
  EXPECT_EQ(value_of(argmax(ties)), 1);
  EXPECT_EQ(value_of(argmin(ties, {.select_last_index = true})), 4);
  EXPECT_EQ(value_of(argmax(list_of(device(), {infinity, nan, nan}))), 1);
  EXPECT_EQ(value_of(argmax(list_of(device(), {-infinity, -infinity}))), 0);
}

TEST_P(ReduceKernels, AddingKeepsLargeIntegersExact) {
  const Tensor total = Tensor::scalar<std::int64_t>(100'000'001).to(device());
  run_op_into(default_registry().at("ArgMax"), ReduceOptions{},
              std::array{list_of(device(), {0, 1})}, std::array{total}, std::array{Request::add});
  EXPECT_EQ(value_of(total), 100'000'002);
}

TEST_P(ReduceKernels, EmptySetsGiveTheIdentity) {
  const Tensor none = Tensor::zeros({3, 0, 2}, DType::float32, device());
  const ReduceOptions middle{.axes = {1}};
  EXPECT_EQ(sum(none, middle).shape(), (Dims{3, 2}));
  EXPECT_THAT(sum(none, middle).to_doubles(), Each(0.0));
  EXPECT_THAT(norm(none, middle).to_doubles(), Each(0.0));
  EXPECT_THAT(prod(none, middle).to_doubles(), Each(1.0));
  EXPECT_THAT(max(none, middle).to_doubles(), Each(-infinity));
  EXPECT_THAT(min(none, middle).to_doubles(), Each(infinity));
  EXPECT_THAT(logsumexp(none, middle).to_doubles(), Each(-infinity));
  EXPECT_THAT(mean(none, middle).to_doubles(), Each(IsNan()));
  EXPECT_EQ(sum(none, {.axes = {0}}).shape(), (Dims{0, 2}));
  EXPECT_EQ(value_of(max(Tensor::zeros({0}, DType::int16, device()))), -32768);
  EXPECT_EQ(value_of(min(Tensor::zeros({0}, DType::boolean, device()))), 1);
  EXPECT_EQ(value_of(mean(Tensor::zeros({0}, DType::int32, device()))), 0);
}

TEST_P(ReduceKernels, BitsDoNotDependOnThreadsOrAddresses) {
  for (const auto seed : seeds(12)) {
    Random random(seed);
    const Dims shape{draw(random, 1, 40), draw(random, 1, 5), draw(random, 50, 3000), 3};
    const Tensor x = random_tensor(random, {shape});
    const ReduceOptions options = reducing_to(random_narrowing(random, shape));
    const Symbol in = input("x", shape);
    const Model model({in}, {sum(in, options), logsumexp(in, options), softmax(in, 2)});
    const auto alone = Executor(model, {.device = device(), .threads = 1}).run(x);
    const auto shared =
        Executor(model, {.device = device(), .threads = 3}).run(Guarded(x, device()).tensor());
    for (std::size_t i = 0; i < alone.size(); ++i) {
      EXPECT_TRUE(same_bits(alone[i], shared[i])) << "seed " << seed << ", output " << i;
    }
  }
}

}  // namespace
}  // namespace tarn::test
