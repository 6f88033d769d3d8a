#include <gmock/gmock.h>

#include <cmath>

#include "tarn/io/onnx_table.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

Tensor run_row(const char* op, int opset, const OnnxAttributes& attributes, const Tensor& at,
               const Symbol& axes = {}) {
  const Symbol x = input("x", at.shape(), at.dtype());
  const std::vector<Symbol> outputs = apply_row(op, opset, {x, axes}, attributes);
  return Executor(Model({x}, outputs)).run(at)[0];
}

TEST(OnnxReductions, FollowTheOpset) {
  const Tensor x = tensor_of({{2, 2}}, {1, -2, 3, 4});
  const OnnxAttributes last_axis{{"axes", std::vector<std::int64_t>{-1}}};
  const Tensor first_axis = Tensor::from<std::int64_t>({1}, {0});
  EXPECT_THAT(run_row("ReduceSum", 11, last_axis, x).to_doubles(), ElementsAre(-1, 7));
  EXPECT_THAT(run_row("ReduceSum", 13, {}, x, first_axis).to_doubles(), ElementsAre(4, 2));
  EXPECT_THAT(run_row("ReduceMax", 13, last_axis, x).to_doubles(), ElementsAre(1, 4));
  EXPECT_THAT([&] { run_row("ReduceMax", 18, last_axis, x); }, FailsWith("axes"));
  EXPECT_THAT(run_row("ReduceL1", 18, {{"noop_with_empty_axes", 1}}, x).to_doubles(),
              ElementsAre(1, 2, 3, 4));

  const Tensor zeros = Tensor::zeros({1, 2, 2}, DType::float32);
  EXPECT_THAT(run_row("Softmax", 11, {}, zeros).to_doubles(), testing::Each(0.25));
  EXPECT_THAT(run_row("Softmax", 13, {{"axis", 1}}, zeros).to_doubles(), testing::Each(0.5));
  EXPECT_THAT([&] { run_row("Softmax", 11, {{"axis", 3}}, zeros); }, FailsWith("axis 3"));
  const Tensor halves = tensor_of({{2}, DType::float16}, {6e4, 6e4});
  EXPECT_NEAR(run_row("ReduceLogSum", 13, {}, halves).to_doubles()[0], std::log(12e4), 0.004);
}

}  // namespace
}  // namespace tarn::test
