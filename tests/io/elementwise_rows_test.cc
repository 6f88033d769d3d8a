// The forms of ONNX's element-wise operators that differ between opsets.

#include <gtest/gtest.h>

#include <cmath>

#include "tarn/io/onnx_table.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

/// What an ONNX node of constant inputs gives.
Tensor run_onnx(const char* op, int opset, const std::vector<Symbol>& inputs,
                const OnnxAttributes& attributes = {}) {
  const std::vector<Symbol> outputs = apply_row(op, opset, inputs, attributes);
  return Executor(Model({}, outputs)).run()[0];
}

TEST(ElementwiseOnnx, OldOpsetsBroadcastFromAnAxis) {
  const Tensor x = Tensor::from<float>({1, 2, 2}, {-1, -2, -3, 4});
  const Tensor list = Tensor::from<float>({2}, {10, 20});
  const auto add_at = [&](std::int64_t axis) {
    return run_onnx("Add", 6, {x, list}, {{"broadcast", std::int64_t{1}}, {"axis", axis}});
  };
  EXPECT_THAT(add_at(1).to_doubles(), ElementsAre(9, 8, 17, 24));
  EXPECT_THAT(add_at(2).to_doubles(), ElementsAre(9, 18, 7, 24));
  EXPECT_THAT([&] { add_at(3); }, FailsWith("axis 3", "(1, 2, 2)"));
  EXPECT_THAT(run_onnx("PRelu", 6, {x, list}).to_doubles(), ElementsAre(-10, -20, -60, 4));
  EXPECT_THAT(run_onnx("PRelu", 7, {x, list}).to_doubles(), ElementsAre(-10, -40, -30, 4));
}

TEST(ElementwiseOnnx, TakesEveryFormOfClipCastAndMean) {
  const Tensor x = tensor_of({{3}, DType::float16}, {-HUGE_VAL, 2, 60000});
  const Tensor three = tensor_of({{}, DType::float16}, {3});
  EXPECT_THAT(run_onnx("Clip", 6, {x}, {{"min", 0.0}}).to_doubles(), ElementsAre(0, 2, 60000));
  EXPECT_THAT(run_onnx("Clip", 13, {x, {}, three}).to_doubles(), ElementsAre(-HUGE_VAL, 2, 3));
  EXPECT_THAT(run_onnx("Mean", 13, {x, x, x}).to_doubles(), ElementsAre(-HUGE_VAL, 2, 60000));
  const Tensor back = tensor_of({{}, DType::float16}, {-60000});
  EXPECT_EQ(run_onnx("Sum", 13, {x, x, back}).to_doubles()[2], 60000);
  EXPECT_THAT([&] { run_onnx("Mean", 13, {x, Tensor::scalar(1.0F)}); },
              FailsWith("float16", "float32"));
  EXPECT_THAT(run_onnx("Erf", 9, {Tensor::from<int>({2}, {1, -9})}).to_doubles(),
              ElementsAre(0, -1));
  EXPECT_EQ(run_onnx("Cast", 1, {x}, {{"to", "DOUBLE"}}).dtype(), DType::float64);
  EXPECT_EQ(run_onnx("Cast", 19, {x}, {{"to", std::int64_t{6}}}).dtype(), DType::int32);
}

}  // namespace
}  // namespace tarn::test
