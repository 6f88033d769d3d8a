// The kernels against the naive references, on every instruction set and the GPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/fail.h"
#include "tarn/tarn.h"
#include "tests/elementwise/elementwise_oracle.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(Elementwise);

Tensor run(const std::string& name, const std::vector<Tensor>& inputs, Device device,
           const TextAttributes& attributes = {}) {
  const Op& op = default_registry().at(name);
  std::vector<Tensor> placed;
  for (const Tensor& input : inputs) placed.push_back(input.to(device));
  return run_op(op, op.parse(attributes), placed)[0];
}

int scaled(int count) { return static_cast<int>(count * test_scale()); }

TEST_P(Elementwise, UnaryFunctionsAreAccurateOverTheirWholeRange) {
  Random random(1);
  for (const DType dtype : floating_dtypes) {
    const Tensor x = sweep(dtype, scaled(dtype == DType::float32 ? 20000 : 3000), random);
    const std::vector<Wide> arguments = wide_values(x);
    for (const UnaryCase& function : unary_cases()) {
      std::vector<Wide> wanted;
      for (const Wide argument : arguments) wanted.push_back(function.reference(argument));
      // The 16-bit types are computed in float32 and rounded once.
      const double ulps = size_of(dtype) == 2 ? std::min(function.ulps, 0.502) : function.ulps;
      const Tensor y = run(function.op, {x}, device(), function.attributes);
      EXPECT_EQ(mismatch(y, wanted, ulps, arguments), "") << function.op;
    }
  }
}

/// The ends of the type's range, their neighbours, and small numbers.
Tensor awkward_values(DType dtype, Random& random) {
  if (is_floating(dtype)) return sweep(dtype, 70, random);
  const Wide half = std::ldexp(Wide{1}, static_cast<int>(8 * size_of(dtype)) - 1);
  return tensor_from({{14}, dtype},
                     {0, 1, 2, 3, 5, 7, 100, -1, -2, -3, -7, half - 1, half, half + 1});
}

void expect_binary(const std::string& op, const Tensor& a, const Tensor& b, const Tensor& y) {
  std::vector<Wide> wanted = repeated(a, y.shape());
  const std::vector<Wide> second = repeated(b, y.shape());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    wanted[i] = binary_reference(op, a.dtype(), wanted[i], second[i]);
  }
  // CUDA documents up to 4 ulp for these two.
  const double ulps = op == "Pow" || op == "Hypot" ? 4 : 0.502;
  EXPECT_EQ(mismatch(y, wanted, ulps, second), "") << op << " of " << to_string(a.type());
}

TEST_P(Elementwise, BinaryFunctionsMatchOnAllPairsOfAwkwardValues) {
  Random random(2);
  for (const DType dtype : all_dtypes) {
    const Tensor b = awkward_values(dtype, random);
    const Tensor a = reshape(b, {-1, 1});
    for (const std::string op : {"Add",   "Sub",         "Mul",      "Div",     "Mod",
                                 "FMod",  "Pow",         "Maximum",  "Minimum", "Hypot",
                                 "PRelu", "Equal",       "NotEqual", "Greater", "GreaterOrEqual",
                                 "Less",  "LessOrEqual", "And",      "Or",      "Xor"}) {
      if (op == "PRelu" && dtype == DType::boolean) continue;
      if (op == "Hypot" && !is_floating(dtype)) continue;
      expect_binary(op, a, b, run(op, {a, b}, device()));
    }
  }
}

TEST_P(Elementwise, IntegerFunctionsWrapAndTruncate) {
  const Tensor x = Tensor::from<std::int8_t>({4}, {-128, -3, 0, 4}).to(device());
  const auto values = [](const Tensor& tensor) { return tensor.to_doubles(); };
  EXPECT_EQ(values(-x), (std::vector<double>{-128, 3, 0, -4}));
  EXPECT_EQ(values(abs(x)), (std::vector<double>{-128, 3, 0, 4}));
  EXPECT_EQ(values(sign(x)), (std::vector<double>{-1, -1, 0, 1}));
  EXPECT_EQ(values(relu(x)), (std::vector<double>{0, 0, 0, 4}));
  EXPECT_EQ(values(x / -1), (std::vector<double>{-128, 3, 0, -4}));
  EXPECT_EQ(values(7 / x), (std::vector<double>{0, -2, 0, 1}));
  EXPECT_EQ(values(clip(x, -2, 3)), (std::vector<double>{-2, -2, 0, 3}));
  EXPECT_EQ(values(hypot(x, 4)), (std::vector<double>{127, 5, 4, 5}));
  EXPECT_EQ(values(power(relu(x), 1.5)), (std::vector<double>{0, 0, 0, 8}));
}

TEST_P(Elementwise, AnExponentIsNotRoundedToTheBasesType) {
  const Tensor exponents = Tensor::from<std::int64_t>({2}, {1 << 30, (1 << 30) + 1}).to(device());
  EXPECT_EQ(power(-1.0, exponents).to_vector<float>(), (std::vector<float>{1, -1}));
  const auto raised = [&](DType dtype, double base, auto exponent) {
    return power(tensor_of({{}, dtype}, {base}).to(device()), exponent).to_doubles()[0];
  };
  EXPECT_EQ(raised(DType::bfloat16, -1, 257), -1);
  EXPECT_EQ(raised(DType::float16, -1, 2049), -1);
  EXPECT_EQ(raised(DType::float32, -1, 16777217), -1);
  EXPECT_EQ(raised(DType::bfloat16, 0x1p99, 1.0 / 3), 0x1p33);
  EXPECT_EQ(power(Tensor::scalar(UINT64_MAX).to(device()), -1).to_doubles()[0], 0);
}

/// What a cast gives before it is rounded or wrapped.
Wide cast_reference(Wide value, DType from, DType to) {
  if (to == DType::boolean) return value != 0;
  if (is_floating(to) || !is_floating(from)) return value;
  const bool is_signed = to < DType::uint8;
  const Wide limit = std::ldexp(Wide{1}, static_cast<int>(8 * size_of(to)) - (is_signed ? 1 : 0));
  return std::isnan(value) ? 0 : std::clamp(std::trunc(value), is_signed ? -limit : 0, limit - 1);
}

TEST_P(Elementwise, CastsBetweenAllTypesRoundOnceSaturateOrWrap) {
  Random random(3);
  for (const DType from : all_dtypes) {
    const Tensor x = awkward_values(from, random);
    for (const DType to : all_dtypes) {
      std::vector<Wide> wanted = wide_values(x);
      for (Wide& value : wanted) value = cast_reference(value, from, to);
      const Tensor y = run("Cast", {x}, device(), {{"to", to_string(to)}});
      EXPECT_EQ(mismatch(y, wanted, 0.5, wide_values(x)), "") << "from " << to_string(from);
    }
  }
  const Tensor above_a_tie = Tensor::scalar(1 + 0x1p-11 + 0x1p-40).to(device());
  EXPECT_EQ(cast(above_a_tie, DType::float16).to_doubles()[0], 1 + 0x1p-10);
}

/// Short and long axes, with up to some tens of tiles in all.
Dims random_shape(Random& random) {
  Dims shape;
  for (auto rank = draw(random, 0, 8); shape.size() < rank;) {
    const std::int64_t longest = pick(random, std::array{3, 7, 7, 17, 70, 1500, 9000});
    std::int64_t size = draw(random, 1, longest);
    if (draw(random, 0, 3) == 0) size = (size + 7) / 8 * 8;
    shape.push_back(shape.product() * size <= 30000 ? size : 1);
  }
  std::shuffle(shape.begin(), shape.end(), random);
  return shape;
}

Tensor random_operand(Random& random, const Dims& full, DType dtype) {
  Dims shape = full;
  if (draw(random, 0, 2) > 0) {
    shape = full.slice(static_cast<int>(draw(random, 0, full.size()) / 2), full.size());
    for (std::int64_t& size : shape) size = draw(random, 0, 1) == 0 ? 1 : size;
  }
  // Small integers, whose sums are exact in every type.
  const Tensor values =
      random_tensor(random, {shape, DType::uint8}, 0, dtype == DType::boolean ? 2 : 80);
  return tensor_from({shape, dtype}, wide_values(values));
}

/// A call of Sub, Less, Where or BroadcastLike: one for each kind of signature.
class RandomCall {
 public:
  explicit RandomCall(std::uint64_t seed) : random_(seed) {
    const Dims full = random_shape(random_);
    const DType dtype =
        pick(random_, std::array{DType::float32, DType::float32, DType::float32, DType::float16,
                                 DType::bfloat16, DType::float64, DType::int32, DType::uint64});
    op_ = pick(random_, std::array{"Sub", "Sub", "Sub", "Less", "Where", "BroadcastLike"});
    if (op_ == "Where") inputs_.push_back(random_operand(random_, full, DType::boolean));
    inputs_.push_back(random_operand(random_, full, dtype));
    inputs_.push_back(op_ == "BroadcastLike" ? Tensor::zeros(full, dtype)
                                             : random_operand(random_, full, dtype));
  }

  void check(Device device) {
    const Tensor written = run(op_, inputs_, device);
    std::vector<Wide> wanted = reference(written.shape());
    ASSERT_EQ(mismatch(written, wanted, 0), "") << op_;

    std::deque<Guarded> guarded;
    std::vector<Tensor> inputs;
    for (const Tensor& input : inputs_) inputs.push_back(guarded.emplace_back(input, device));
    const bool adds = draw(random_, 0, 1) == 0;
    Tensor output = guarded.emplace_back(written.type(), device);
    if (adds)
      output.copy_from(tensor_from(
          written.type(),
          repeated(random_operand(random_, written.shape(), written.dtype()), written.shape())));
    if (op_ != "BroadcastLike" && inputs.back().type() == written.type()) output = inputs.back();
    if (adds) std::ranges::transform(wanted, wide_values(output), wanted.begin(), std::plus());
    run_op_into(default_registry().at(op_), {}, inputs, std::array{output},
                std::array{adds ? Request::add : Request::write});
    ASSERT_EQ(mismatch(output, wanted, 0), "") << op_ << (adds ? ", adding" : "");
  }

 private:
  std::vector<Wide> reference(const Dims& shape) const {
    std::vector<Wide> result = repeated(inputs_[0], shape);
    if (op_ == "BroadcastLike") return result;
    const std::vector<Wide> b = repeated(inputs_[1], shape);
    const std::vector<Wide> c = repeated(inputs_.back(), shape);
    const bool is_where = op_ == "Where";
    const bool is_sub = op_ == "Sub";
    for (std::size_t i = 0; i < result.size(); ++i) {
      Wide& a = result[i];
      a = is_where ? (a != 0 ? b[i] : c[i]) : is_sub ? a - b[i] : a < b[i];
    }
    return result;
  }

  Random random_;
  std::string op_;
  std::vector<Tensor> inputs_;
};

TEST_P(Elementwise, RandomShapesBroadcastAtAnyAddressInPlaceAndAdding) {
  for (const std::uint64_t seed : seeds(600)) {
    SCOPED_TRACE(fmt::format("TARN_TEST_SEED={}", seed));
    ASSERT_NO_FATAL_FAILURE(RandomCall(seed).check(device()));
  }
}

TEST_P(Elementwise, ACastAddsInTheTypeOfItsOutput) {
  const auto added = [&](const Tensor& x, const Tensor& before) {
    const Tensor y = before.to(device());
    run_op_into(default_registry().at("Cast"), CastOptions{y.dtype()}, std::array{x.to(device())},
                std::array{y}, std::array{Request::add});
    return y.to_doubles()[0];
  };
  EXPECT_EQ(added(Tensor::scalar(1.0F), Tensor::scalar(0x1p40)), 0x1p40 + 1);
  EXPECT_EQ(added(Tensor::scalar(-1.5F), Tensor::scalar((1 << 30) + 2)), (1 << 30) + 1);
  EXPECT_EQ(added(Tensor::scalar(-1.0F), Tensor::scalar(true)), 1);
}

TEST_P(Elementwise, FillsReachEveryElementOfEveryType) {
  for (const DType dtype : all_dtypes) {
    const Guarded like({{3, 1001}, dtype}, device());
    EXPECT_EQ(mismatch(zeros_like(like.tensor()), std::vector<Wide>(3003, 0), 0), "");
    EXPECT_EQ(mismatch(ones_like(like.tensor()), std::vector<Wide>(3003, 1), 0), "");
  }
  constexpr std::int64_t large = (std::int64_t{1} << 62) + 1;
  const Tensor one = Tensor::scalar<std::int64_t>(1).to(device());
  EXPECT_EQ(full_like(one, large).to_vector<std::int64_t>()[0], large);
  EXPECT_EQ((one + large).to_vector<std::int64_t>()[0], large + 1);
  EXPECT_EQ((Tensor::empty({0, 3}, DType::float32, device()) + 1).shape(), (Dims{0, 3}));
}

TEST_P(Elementwise, TheTailsOfBlockedLayoutsStayZero) {
  const Dims logical{3, 5, 2, 7};
  for (const char* name : {"NCHW4c", "NCHW2n4c", "NC4cHW", "4cNHWC"}) {
    const Layout layout = Layout(name).sized_for(logical);
    const Dims shape = layout.memory_shape(logical);
    std::vector<Wide> wanted;
    for (std::int64_t i = 0; i < shape.product(); ++i) {
      std::int64_t n = 0;
      std::int64_t c = 0;
      for (std::int64_t axis = shape.size() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
        const auto [letter, block] = layout[axis];
        const std::int64_t position =
            rest % shape[axis] * (block > 0 ? 1 : layout.block_of(letter));
        if (letter == 'N' || letter == 'C') (letter == 'N' ? n : c) += position;
      }
      wanted.push_back(n < logical[0] && c < logical[1] ? 1 : 0);
    }
    const Tensor zeros = Tensor::zeros({shape, DType::float16, layout}, device());
    for (const Tensor& ones :
         {ones_like(zeros), exp(zeros), zeros + 1, ones_like(zeros) / exp(zeros)}) {
      EXPECT_EQ(ones.type(), zeros.type());
      EXPECT_EQ(mismatch(ones, wanted, 0), "") << name;
    }
  }
}

TEST_P(Elementwise, ResultsDoNotDependOnTheThreadCount) {
  Random random(4);
  const Symbol a = input("a", {9001, 7});
  const Symbol b = input("b", {7});
  const Model model({a, b}, {gelu(power(abs(a), b))});
  const Tensor first = random_tensor(random, {{9001, 7}}).to(device());
  const Tensor second = random_tensor(random, {{7}}).to(device());
  const auto result = [&](int threads) {
    return Executor(model, {.device = device(), .threads = threads}).run(first, second)[0];
  };
  EXPECT_TRUE(same_bits(result(1), result(3)));
}

}  // namespace
}  // namespace tarn::test
