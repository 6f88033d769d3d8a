#include "tarn/ops/unpooling.h"

#include <map>

#include "tarn/ops/gradients.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/pooling.h"
#include "tarn/runtime/executor.h"
#include "tests/pooling/operator_checks.h"
#include "tests/pooling/problem.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

TARN_SUITE_ON_EVERY_TARGET(MaxUnpool);

/// With duplicates and -1. They stay in their own plane, or a few go anywhere.
std::vector<Plane> random_indices(Random& random, const Placement& in, const Placement& out) {
  const bool may_cross = draw(random, 0, 2) == 0;
  const std::int64_t planes = std::ssize(in.planes);
  const std::int64_t cells = std::ssize(out.cells);
  std::vector<Plane> indices(in.planes.size(), Plane(in.cells.size()));
  for (std::int64_t plane = 0; plane < planes; ++plane) {
    for (double& index : indices[plane]) {
      const std::int64_t lot = draw(random, 0, 9);
      const std::int64_t chosen = may_cross && lot == 1 ? draw(random, 0, planes - 1) : plane;
      index = lot == 0 ? -1 : static_cast<double>(chosen * cells + draw(random, 0, cells - 1));
    }
  }
  return indices;
}

void expect_naive_answers(std::uint64_t seed, Device device) {
  Random random(seed);
  const int rank = static_cast<int>(draw(random, 1, 3));
  const std::int64_t batch = draw(random, 1, 3);
  const std::int64_t channels = draw(random, 0, seed % 20 == 1 ? 300 : 20);
  Dims in_size;
  UnpoolOptions options;
  for (int axis = 0; axis < rank; ++axis) {
    in_size.push_back(draw(random, seed % 30 == 2 ? 0 : 1, 24 / (rank * rank) + 1));
    options.output_size.push_back(draw(random, 1, 2 * in_size.back() + 2));
  }
  const std::string layout = random_layout(random, rank);
  const Placement in(layout, with_planes(batch, channels, in_size));
  const Placement out(layout, with_planes(batch, channels, options.output_size));
  const DType dtype = pick(random, pooled_dtypes);
  const Request request = random_request(random);
  SCOPED_TRACE("TARN_TEST_SEED=" + std::to_string(seed) + ": " + to_string(in.type(dtype)));

  const std::vector<Plane> indices = random_indices(random, in, out);
  const std::vector<Plane> values = whole_planes(random, in, dtype);
  const std::vector<Plane> dy = whole_planes(random, out, dtype);
  std::map<std::int64_t, std::pair<std::size_t, std::size_t>> last_with_index;
  for (std::size_t plane = 0; plane < indices.size(); ++plane) {
    for (std::size_t cell = 0; cell < in.cells.size(); ++cell) {
      last_with_index[static_cast<std::int64_t>(indices[plane][cell])] = {plane, cell};
    }
  }
  last_with_index.erase(-1);
  const std::size_t out_cells = out.cells.size();
  std::vector<Plane> y(out.planes.size(), Plane(out_cells));
  std::vector<Plane> dx(in.planes.size(), Plane(in.cells.size()));
  for (const auto& [index, source] : last_with_index) {
    y[index / out_cells][index % out_cells] = values[source.first][source.second];
    dx[source.first][source.second] = dy[index / out_cells][index % out_cells];
  }

  const Tensor x = in.pack(dtype, values, garbage(dtype));
  const Tensor where = in.pack(DType::int64, indices, seed % 2 == 0 ? 0 : -77);
  expect_result(device, "MaxUnpool", options, {x, where}, request, out, y);
  if (!is_floating(dtype)) return;
  expect_result(device, "MaxUnpoolBackward", options,
                {out.pack(dtype, dy, garbage(dtype)), where, x}, request, in, dx);
}

TEST_P(MaxUnpool, TheLastOfEqualIndicesWinsAndGetsTheGradient) {
  for (const std::uint64_t seed : seeds(300)) {
    expect_naive_answers(seed, device());
    if (HasFailure()) return;
  }
}

TEST_P(MaxUnpool, UndoesAPoolingInAnyLayout) {
  const Tensor x = Tensor::from<float>({1, 2, 4}, {1, 5, 7, 2, -3, -4, 0, 6}).to(device());
  for (const char* layout : {"NCW", "NWC", "NCW8c"}) {
    const auto [values, indices] =
        max_pool_with_indices(to_layout(x, layout), {.kernel = {2}, .stride = {2}});
    const Tensor y = max_unpool(values, indices, {.kernel = {2}, .stride = {2}});
    EXPECT_THAT(to_layout(y, "NCW").to_doubles(), ElementsAre(0, 5, 7, 0, -3, 0, 0, 6)) << layout;
  }
}

TEST_P(MaxUnpool, RefusesAnIndexOutOfRange) {
  const Tensor values = Tensor::zeros({1, 2, 2}, DType::float32, device());
  for (const std::int64_t bad : {std::int64_t{8}, std::int64_t{-2}, INT64_MAX, INT64_MIN}) {
    const Tensor indices = Tensor::from<std::int64_t>({1, 2, 2}, {0, -1, bad, 7}).to(device());
    const auto names_it = FailsWith("MaxUnpool", "index " + std::to_string(bad), "8 elements");
    EXPECT_THAT([&] { max_unpool(values, indices, {.output_size = {4}}); }, names_it);
    const Tensor dy = Tensor::zeros({1, 2, 4}, DType::float32, device());
    EXPECT_THAT([&] { call_op("MaxUnpoolBackward", UnpoolOptions{}, dy, indices, values); },
                names_it);
  }
}

TEST_P(MaxUnpool, ReadsItsOutputShapeAtBindAndHasAGradient) {
  const Symbol x = input("x", {1, 1, "length"});
  const Symbol shape = input("shape", {3}, DType::int64);
  const Symbol y =
      max_unpool(x, Symbol(Tensor::from<std::int64_t>({1, 1, 3}, {4, 1, 4})), shape, {});
  EXPECT_EQ(to_string(y.shape()), "(1, 1, ?)");
  const Symbol dx = gradients({y}, {x}, {Tensor::from<float>({1, 1, 5}, {1, 2, 3, 4, 5})})[0];
  Executor executor(Model({x, shape}, {y, dx}), {.device = device()});
  const auto outputs = executor.run(Tensor::from<float>({1, 1, 3}, {7, 8, 9}),
                                    Tensor::from<std::int64_t>({3}, {1, 1, 5}));
  EXPECT_THAT(outputs[0].to_doubles(), ElementsAre(0, 8, 0, 0, 9));
  EXPECT_THAT(outputs[1].to_doubles(), ElementsAre(0, 2, 5));
}

Symbol unpooled(const TextAttributes& attributes, const Shape& shape = {"batch", 2, 3, 4},
                const std::vector<std::int64_t>& output_shape = {}) {
  std::vector<Symbol> inputs{input("values", shape), input("indices", shape, DType::int64)};
  if (!output_shape.empty())
    inputs.emplace_back(Tensor::from({std::ssize(output_shape)}, output_shape));
  return make_op("MaxUnpool", attributes, inputs, "up");
}

TEST(MaxUnpoolInference, InvertsThePoolingsSize) {
  const auto shape = [](const Symbol& y) { return to_string(y.shape()); };
  EXPECT_EQ(shape(unpooled({{"kernel", "2, 2"}, {"stride", "2, 3"}})), "(batch, 2, 6, 11)");
  EXPECT_EQ(shape(unpooled({{"kernel", "3, 3"}, {"dilation", "1, 2"}, {"pad", "1, 0"}})),
            "(batch, 2, 3, 8)");
  EXPECT_EQ(shape(unpooled({{"kernel", "3, 3"}, {"pad_end", "1, -1"}, {"layout", "NHWC"}})),
            "(batch, 3, 6, 4) NHWC");
  EXPECT_EQ(shape(unpooled({{"kernel", "2, 2"}}, {1, 1, "height", 4})), "(1, 1, ?, 5)");
  EXPECT_EQ(shape(unpooled({{"layout", "NWC"}}, {1, 3, 2}, {1, 2, 9})), "(1, 9, 2) NWC");
}

TEST(MaxUnpoolInference, RefusesWhatDoesNotFit) {
  EXPECT_THAT([] { unpooled({}); }, FailsWith("MaxUnpool \"up\"", "kernel", "output_size"));
  EXPECT_THAT([] { unpooled({{"kernel", "2"}}); }, FailsWith("kernel (2)"));
  EXPECT_THAT([] { unpooled({{"kernel", "2, 2"}, {"pad", "3, 0"}}); }, FailsWith("size of -2"));
  EXPECT_THAT([] { unpooled({{"output_size", "0, 2"}}); }, FailsWith("output_size (0, 2)"));
  EXPECT_THAT([] { unpooled({}, {1, 2, 3}, {1, 3, 6}); }, FailsWith("(1, 3, 6)", "(1, 2, 3)"));
  EXPECT_THAT([] { unpooled({}, {1, 2, 3}, {1, 2, -6}); }, FailsWith("(1, 2, -6)"));
  EXPECT_THAT([] { unpooled({}, {1, 2, 3}, {6}); }, FailsWith("3 int64", "(1)"));
  const Symbol x = input("x", {1, 2, 3});
  EXPECT_THAT([&] { max_unpool(x, x, {.kernel = {2}}); }, FailsWith("indices", "int64", "float32"));
}

}  // namespace
}  // namespace tarn::test
