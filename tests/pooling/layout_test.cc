#include "tarn/ops/layout.h"

#include <numeric>

#include "ops/layout/cpu/tails.h"
#include "tarn/ops/gradients.h"
#include "tarn/runtime/executor.h"
#include "tests/pooling/operator_checks.h"
#include "tests/support/expect_error.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using testing::ElementsAre;

TARN_SUITE_ON_EVERY_TARGET(ConvertLayout);

/// Now and then with its axes in any order at all.
std::string any_layout(Random& random, int rank) {
  if (draw(random, 0, 5) > 0) return random_layout(random, rank);
  std::vector<std::string> axes{"N", "C"};
  for (const char letter : spatial_letters(rank)) axes.emplace_back(1, letter);
  for (const char* letter : {"n", "c"}) {
    if (draw(random, 0, 1) == 0) axes.push_back(std::to_string(draw(random, 1, 6)) + letter);
  }
  std::ranges::shuffle(axes, random);
  return std::accumulate(axes.begin(), axes.end(), std::string());
}

Dims random_shape(Random& random) {
  const std::int64_t most_elements = draw(random, 0, 9) == 0 ? 200'000 : 12'000;
  const int rank = static_cast<int>(draw(random, 1, 3));
  while (true) {
    Dims shape{pick(random, std::array{1, 1, 1, 2, 5, 17}),
               draw(random, 0, 1) ? pick(random, std::array{2, 3, 4, 8, 16, 32, 64, 192})
                                  : draw(random, 0, 140)};
    while (shape.size() < rank + 2) {
      shape.push_back(draw(random, 1, pick(random, std::array{4, 16, 80, 5000})) *
                      pick(random, std::array{1, 1, 8}));
    }
    if (shape.slice(2, rank + 2).product() > 20'000) continue;
    if (shape.product() <= most_elements) return shape;
  }
}

TEST_P(ConvertLayout, MovesEveryElementAndClearsTheTails) {
  for (const std::uint64_t seed : seeds(600)) {
    Random random(seed);
    const Dims shape = random_shape(random);
    const Placement from(any_layout(random, shape.size() - 2), shape);
    const Placement to(any_layout(random, shape.size() - 2), shape);
    const DType dtype = pick(random, all_dtypes);
    const Request request = dtype == DType::boolean ? Request::write : random_request(random);
    SCOPED_TRACE("TARN_TEST_SEED=" + std::to_string(seed) + ": " + to_string(from.type(dtype)) +
                 " to " + to_string(to.layout));

    const std::vector<Plane> planes = whole_planes(random, from, dtype);
    expect_result(device(), "ConvertLayout", ConvertLayoutOptions{.to = to.layout},
                  {from.pack(dtype, planes, garbage(dtype))}, request, to, planes);
    // An aligned tensor lets a GPU use wider accesses.
    ASSERT_TRUE(same_bits(to_layout(from.pack(dtype, planes).to(device()), to.layout),
                          to.pack(dtype, planes)));
    if (HasFailure()) return;
  }
}

TEST_P(ConvertLayout, TakesAnUnnamedTensorAsChannelsFirst) {
  const Tensor x = Tensor::from<float>({1, 3, 2}, {1, 2, 3, 4, 5, 6}).to(device());
  EXPECT_THAT(to_layout(x, "NWC").to_doubles(), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(to_layout(x, "NCW", "NWC").to_doubles(), ElementsAre(1, 3, 5, 2, 4, 6));
  const Tensor blocked = to_layout(x, "NCW2c");
  EXPECT_EQ(to_string(blocked.type()), "float32 (1, 2, 2, 2) NCW2c C=3");
  EXPECT_THAT(blocked.to_doubles(), ElementsAre(1, 3, 2, 4, 5, 0, 6, 0));
  EXPECT_TRUE(same_bits(to_layout(blocked, "NCW"), x));
}

TEST_P(ConvertLayout, RecordsSizesAtBindAndConvertsTheGradientBack) {
  const Symbol x = input("x", {"batch", "channels", 2});
  const Symbol y = to_layout(x, "NCW2c");
  // The gradient names no layout, so the size of its tail can only come from x.
  const Symbol dy = input("dy", {Dim(), Dim(), 2, 2});
  Executor executor(Model({x, dy}, {y, gradients({y}, {x}, {dy})[0]}), {.device = device()});
  const auto outputs = executor.run(Tensor::zeros({1, 3, 2}, DType::float32),
                                    Tensor::from<float>({1, 2, 2, 2}, {1, 3, 2, 4, 5, 9, 6, 9}));
  EXPECT_EQ(outputs[0].layout().logical_size('C'), 3);
  EXPECT_EQ(to_string(outputs[1].type()), "float32 (1, 3, 2)");
  EXPECT_THAT(outputs[1].to_doubles(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(TailZeroer, ClearsTheTailsAndNothingElse) {
  const Placement blocked("NCW4n3c", {5, 7, 6});
  const Tensor tensor = blocked.pack(DType::int16, {Plane(6, 1)}, 9);
  layout::cpu::tail_zeroer(tensor.type(), 1)(tensor.raw_data());
  EXPECT_TRUE(same_bits(tensor, blocked.pack(DType::int16, {Plane(6, 1)})));
  EXPECT_FALSE(layout::cpu::tail_zeroer(Placement("NCW4c", {5, 8, 6}).type(DType::int16), 1));
}

TEST(ConvertLayoutInference, KeepsNamesAndKnownSizes) {
  const Symbol x = input("x", {"batch", 17, "height", 5});
  EXPECT_EQ(to_string(to_layout(x, "NHWC").shape()), "(batch, height, 5, 17) NHWC");
  const Symbol blocked = to_layout(x, "NCHW4n16c");
  EXPECT_EQ(to_string(blocked.shape()), "(?, 2, height, 5, 4, 16) NCHW4n16c");
  EXPECT_EQ(to_string(to_layout(blocked, "NCHW").shape()), "(?, 17, height, 5) NCHW");
  EXPECT_EQ(to_string(to_layout(input("x", Shape::of_unknown_rank()), "NCW8c").shape()),
            "(?, ?, ?, 8) NCW8c");
  EXPECT_EQ(to_string(make_op("ConvertLayout", {{"from", "NHWC"}, {"to", "NCHW"}}, {x}).shape()),
            "(batch, 5, 17, height) NCHW");
}

TEST(ConvertLayoutInference, RefusesLayoutsThatDoNotFit) {
  const Symbol x = input("x", {1, 3, 4, 4});
  EXPECT_THAT([&] { to_layout(x, "NWC"); }, FailsWith("ConvertLayout", "NCHW", "NWC"));
  EXPECT_THAT([&] { to_layout(x, {}); }, FailsWith("needs a layout"));
  EXPECT_THAT([&] { to_layout(x, "NWC", "NCW8c"); }, FailsWith("(1, 3, 4, 4)", "NCW8c"));
  EXPECT_THAT([&] { to_layout(to_layout(x, "NHWC"), "NCHW", "NCHW"); }, FailsWith("NHWC", "NCHW"));
}

}  // namespace
}  // namespace tarn::test
