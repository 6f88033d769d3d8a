#include <gmock/gmock.h>

#include <cmath>

#include "tarn/tarn.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;
using Index = std::int64_t;

TARN_SUITE_ON_EVERY_TARGET(Quantize);

TEST_P(Quantize, RoundsTiesToEvenBeforeTheZeroPointAndSaturates) {
  const Tensor x = Tensor::from<float>({8}, {1, 3, 5, -3, 1e30F, -INFINITY, 253, NAN}).to(device());
  EXPECT_THAT(quantize(x, Tensor::scalar(2.0F), Tensor::scalar<std::int8_t>(1)).to_doubles(),
              ElementsAre(1, 3, 3, -1, 127, -128, 127, 0));
}

double rounded_to(DType real, float value) {
  if (real == DType::float32) return value;
  return real == DType::float16 ? float{float16(value)} : float{bfloat16(value)};
}

TEST_P(Quantize, MatchesTheDefinitionForEveryKindOfScale) {
  for (const std::uint64_t seed : seeds(36)) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const DType real = pick(random, std::array{DType::float32, DType::float16, DType::bfloat16});
    const auto [integer, least, most] = pick(
        random, std::array<std::tuple<DType, double, double>, 4>{{{DType::int8, -128, 127},
                                                                  {DType::uint8, 0, 255},
                                                                  {DType::int16, -32768, 32767},
                                                                  {DType::uint16, 0, 65535}}});
    const Index count = draw(random, 2, 9), inner = pick(random, std::array{1, 1, 7, 1100});
    const Dims shape{draw(random, 1, inner == 1 ? 300 : 2), count, inner};
    const Index block = seed % 3 == 2 ? draw(random, 1, 4) : 0;
    const Index blocks = block > 0 ? (count + block - 1) / block : 0;
    const Dims scale_shape = seed % 3 == 0 ? Dims{}
                             : block == 0  ? Dims{count}
                                           : Dims{shape[0], blocks, inner};
    const Guarded x(random_tensor(random, {shape, real}, -300, 300), device());
    const Guarded scale(random_tensor(random, {scale_shape, real}, 0.5, 2), device());
    const Guarded zero(random_tensor(random, {scale_shape, integer}, least, most), device());
    const Guarded q(TensorType{shape, integer}, device()), back(x.tensor().type(), device());
    const auto run = [&](const char* op, const Tensor& from, const Tensor& to) {
      run_op_into(default_registry().at(op), QuantizeOptions{-2, block},
                  std::array{from, scale.tensor(), zero.tensor()}, std::array{to},
                  std::array{Request::write});
      return to.to_doubles();
    };

    const std::vector<double> scales = scale.tensor().to_doubles(),
                              zeros = zero.tensor().to_doubles();
    std::vector<double> steps = x.tensor().to_doubles(), values = steps;
    for (Index i = 0; i < shape.product(); ++i) {
      const Index middle = i / inner % count;
      const Index s = scale_shape.empty() ? 0
                      : block == 0
                          ? middle
                          : (i / inner / count * blocks + middle / block) * inner + i % inner;
      const double quotient = static_cast<float>(steps[i] / scales[s]);
      steps[i] = std::clamp(std::nearbyint(quotient) + zeros[s], least, most);
      values[i] = rounded_to(real, static_cast<float>((steps[i] - zeros[s]) * scales[s]));
    }
    EXPECT_EQ(run("QuantizeLinear", x, q), steps);
    EXPECT_EQ(run("DequantizeLinear", q, back), values);
  }
}

TEST(Dequantize, HasAGradientForItsScaleInAnyOrder) {
  const Symbol stored = input("stored", {3, 2}, DType::int32);
  const auto gradient = [&](const Dims& shape, Index block_size) {
    const Symbol scale = parameter("scale", Tensor::zeros(shape, DType::float32));
    const Symbol y = dequantize(transpose(stored), scale,
                                ones_like(Tensor::zeros(shape, DType::int32)), {1, block_size});
    Executor executor(Model({stored}, gradients({y}, {scale})));
    return executor.run(Tensor::from<std::int32_t>({3, 2}, {2, 11, 3, 21, 5, 41}))[0].to_doubles();
  };
  EXPECT_THAT(gradient({}, 0), ElementsAre(77));
  EXPECT_THAT(gradient({3}, 0), ElementsAre(11, 22, 44));
  EXPECT_THAT(gradient({2, 2}, 2), ElementsAre(3, 4, 30, 40));
}

TEST(QuantizeInference, NamesWhatIsWrong) {
  const Symbol x = input("x", {"batch", 5});
  const Symbol scale = input("scale", {3}), zero = input("zero", {3}, DType::uint8);
  EXPECT_THAT([&] { quantize(x, scale, zero); }, FailsWith("scale", "(5)", "(3)"));
  EXPECT_THAT([&] { quantize(x, scale, zero, {.block_size = 2}); }, FailsWith("(batch, 3)"));
  EXPECT_THAT([&] { quantize(x, Tensor::scalar(1.0F), Tensor::scalar(0)); },
              FailsWith("zero point", "int32"));
}

}  // namespace
}  // namespace tarn::test
