#include "tarn/io/onnx.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/shape.h"
#include "tarn/runtime/executor.h"
#include "tests/io/fixtures.h"
#include "tests/support/expect_error.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

Model load_row(int opset, const std::string& nodes, const std::string& shape = "1,1,1,4") {
  return load_bytes(onnx_model(opset, "(float[" + shape + "] x) => (float y) {" + nodes + "}"));
}

std::vector<double> run(const Model& model) {
  return Executor(model).run(Tensor::from<float>({1, 1, 1, 4}, {0, 2, 4, 6}))[0].to_doubles();
}

TEST(ResizeRows, OldOpsetsSampleFromTheCorner) {
  const auto doubled = ElementsAre(0, 1, 2, 3, 4, 5, 6, 6);
  EXPECT_THAT(
      run(load_row(6,
                   R"(y = Upsample<mode = "bilinear", height_scale = 1.0, width_scale = 2.0>(x))")),
      doubled);
  EXPECT_THAT(
      run(load_row(7, R"(y = Upsample<mode = "linear", scales = [1.0, 1.0, 1.0, 2.0]>(x))")),
      doubled);
  // Nearest rounded up where an axis shrank.
  EXPECT_THAT(
      run(load_row(10, "s = Constant<value = float[4] {1, 1, 1, 0.75}>() y = Resize(x, s)")),
      ElementsAre(0, 4, 6));
}

TEST(ResizeRows, TakeEmptyListsAsOmitted) {
  const std::string lists =
      "e = Constant<value = float[0] {}>() n = Constant<value = int64[4] {1, 1, 1, 2}>() "
      "s = Constant<value = float[2] {1, 2}>() ";
  EXPECT_THAT(run(load_row(11, lists + R"(y = Resize<mode = "linear">(x, e, e, n))")),
              ElementsAre(1, 5));
  EXPECT_THAT([&] { load_row(11, lists + "y = Resize(x, e, e)"); }, FailsWith("scales or sizes"));
  EXPECT_THAT([&] { load_row(11, lists + "y = Resize(x, e, s)"); }, FailsWith("2 sizes or scales"));
  EXPECT_THAT([&] { load_row(11, lists + R"(y = Resize<mode = "area">(x, e, e, n))"); },
              FailsWith("mode", "area"));
}

TEST(ResizeRows, KeepTheSizesThatAreCopiedFromTheInput) {
  const std::string start = "e = Constant<value = float[0] {}>() head = Shape<end = 2>(x) ";
  const std::string end = " n = Concat<axis = 0>(head, tail) y = Resize(x, e, e, n)";
  const Model fixed =
      load_row(15, start + "tail = Constant<value = int64[2] {1, 2}>()" + end, "N,1,H,W");
  EXPECT_EQ(fixed.outputs()[0].shape(), (Shape{"N", 1, 1, 2}));
  EXPECT_THAT(run(fixed), ElementsAre(0, 4));
  const Model open =
      load_row(15, start + "half = Shape<start = 2>(x) tail = Add(half, half)" + end, "N,1,H,W");
  EXPECT_EQ(open.outputs()[0].shape(), (Shape{"N", 1, Dim(), Dim()}));
  EXPECT_THAT(run(open), ElementsAre(0, 0, 2, 2, 4, 4, 6, 6, 0, 0, 2, 2, 4, 4, 6, 6));
}

using ResizeExport = WithFolder;

TEST_F(ResizeExport, KeepsOptionsThatOnnxSpellsOtherwise) {
  const Symbol x = input("x", {"batch", 1, 1, 4});
  const auto saved = [&](const Symbol& y) {
    save_onnx(Model({x}, {y}), folder / "a.onnx");
    return load_onnx(folder / "a.onnx");
  };
  const ResizeOptions old{.mode = Interpolation::nearest,
                          .axes = {-1},
                          .coordinates = ResizeCoordinates::asymmetric,
                          .rounding = ResizeRounding::ceil_if_shrinking};
  const ResizeOptions keras{.mode = Interpolation::nearest,
                            .coordinates = ResizeCoordinates::tf_half_pixel_for_nn,
                            .rounding = ResizeRounding::floor};
  for (const Symbol& y :
       {rescale(x, 1.7), resize(x, {3}, {.antialias = true}), rescale(x, 0.75, old),
        resize(x, {6}, keras), resize_to(x, Tensor::from<std::int32_t>({2}, {2, 5}))}) {
    EXPECT_EQ(saved(y).outputs()[0].shape(), y.shape());
    EXPECT_EQ(run(saved(y)), run(Model({x}, {y})));
  }
  EXPECT_THAT([&] { saved(resize(x, {3}, old)); }, FailsWith("ceil_if_shrinking"));
}

TEST_F(ResizeExport, KeepsTheCellsThatNearestPicks) {
  const Tensor x = reshape(range(0, 120, 1, DType::float32), {1, 1, 4, 30});
  const std::string scales = "c = Constant<value = float[4] {1, 1, 1.5, 0.7}>() ";
  for (const std::string shape : {"1,1,4,30", "N,1,H,W"}) {
    for (const char* const rest : {"y = Resize(x, c)", "s = Abs(c) y = Resize(x, s)"}) {
      const Model model = load_row(10, scales + rest, shape);
      save_onnx(model, folder / "a.onnx");
      EXPECT_EQ(Executor(load_onnx(folder / "a.onnx")).run(x)[0].to_doubles(),
                Executor(model).run(x)[0].to_doubles());
    }
  }
  // The checker would find another size from the scale.
  save_onnx(load_row(10, scales + "y = Resize(x, c)", "1,1,4,30"), folder / "a.onnx");
  EXPECT_THAT(read("a.onnx"), testing::HasSubstr("Gather"));
}

}  // namespace
}  // namespace tarn::test
