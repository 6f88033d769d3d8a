#include <gmock/gmock.h>

#include "tarn/io/onnx.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/conv_transpose.h"
#include "tarn/runtime/executor.h"
#include "tests/support/folder.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using ConvRows = WithFolder;

TEST_F(ConvRows, WriteEquivalentsOfWhatOnnxLacks) {
  using enum PoolConvention;
  Random random(1);
  const Symbol x = input("x", {"batch", Dim(), Dim(), Dim()});
  const Symbol weights = random_tensor(random, {{4, 4, 3, 2}});
  const Symbol bias = random_tensor(random, {{4}});
  std::vector<Symbol> outputs;
  for (const PoolConvention convention : {valid, full, PoolConvention::ceil, same}) {
    for (const Dims& pad_end : {Dims{0, 1}, Dims{-1, 2}, Dims{5, -2}}) {
      outputs.push_back(conv(
          x, weights, bias,
          {.stride = {2, 3}, .pad_begin = {1, 0}, .pad_end = pad_end, .convention = convention}));
    }
  }
  outputs.push_back(conv(x, weights, {.dilation = {2, 3}, .convention = same_lower}));
  outputs.push_back(
      conv(x, weights, {.stride = {2, 2}, .convention = same_upper, .layout = "NHWC"}));
  outputs.push_back(conv_transpose(
      x, weights, bias,
      {.stride = {2, 2}, .pad = {1, 0}, .output_padding = {1, 1}, .layout = "NHWC"}));
  outputs.push_back(conv_transpose(x, weights, {.output_size = {4, 4}, .convention = same_upper}));

  const Model model({x}, outputs);
  save_onnx(model, folder / "conv.onnx");
  Executor original(model), loaded(load_onnx(folder / "conv.onnx"));
  for (const std::int64_t height : {4, 5}) {
    const Tensor image = random_tensor(random, {{2, 4, height, 4}});
    const std::vector<Tensor> expected = original.run(image), actual = loaded.run(image);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(actual[i].shape(), expected[i].shape()) << i;
      EXPECT_THAT(actual[i].to_doubles(),
                  testing::Pointwise(testing::DoubleNear(1e-5), expected[i].to_doubles()))
          << i;
    }
  }
}

}  // namespace
}  // namespace tarn::test
