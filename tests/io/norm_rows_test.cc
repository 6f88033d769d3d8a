#include <gmock/gmock.h>

#include "tarn/ops/unary.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

/// On an input that has the shape (1, 4, 1), though the model does not say so.
std::vector<double> run_open(int opset, const std::string& nodes) {
  const Model model =
      load_bytes(onnx_model(opset, "(float[N,C,W] x) => (float y) {" + nodes + "}"));
  return Executor(model).run(Tensor::from<float>({1, 4, 1}, {0, 2, 0, 2}))[0].to_doubles();
}

TEST(NormRows, SpreadWeightsOverAxesOfOpenSize) {
  EXPECT_THAT(run_open(17,
                       "s = Constant<value = float[1,1] {3}>() "
                       "y = LayerNormalization<axis = 1, epsilon = 0.0>(x, s)"),
              ElementsAre(-3, 3, -3, 3));
  EXPECT_THAT(run_open(18,
                       "s = Constant<value = float[2] {1, 2}>() "
                       "y = GroupNormalization<num_groups = 2, epsilon = 0.0>(x, s, s)"),
              ElementsAre(0, 2, 0, 4));
}

TEST(QuantizeRows, DivideInTheTypeOfTheScaleFromOpset23) {
  const auto halves = [](float value) {
    return cast(Tensor::from<float>({1}, {value}), DType::float16);
  };
  const auto quantized = [&](int opset) {
    // The quotient is 100.52, and the nearest float16 to that is a tie.
    const Symbol y =
        apply_row("QuantizeLinear", opset, {halves(603.5F), halves(6.00390625F)}, {})[0];
    return Executor(Model({}, {y})).run()[0].to_doubles()[0];
  };
  EXPECT_EQ(quantized(21), 101);
  EXPECT_EQ(quantized(23), 100);
}

}  // namespace
}  // namespace tarn::test
