// The oracle's tensors are only element-aligned, and few have many planes. These are aligned and
// have enough, so they reach the packed loads and every shape of strip.

#include "tarn/ops/pooling.h"

#include <cmath>

#include "tarn/core/backend.h"
#include "tarn/ops/pooling_plan.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

class GpuPooling : public OnGpu {};

struct Layer {
  TensorType input;
  PoolOptions options;
};

Layer random_layer(Random& random) {
  const auto rank = static_cast<int>(draw(random, 1, 3));
  const Layout layout =
      draw(random, 0, 2) == 0 ? Layout::channels_first(rank) : Layout::channels_last(rank);
  PoolOptions options{
      .type = pick(random, std::array{PoolType::max, PoolType::max, PoolType::avg, PoolType::lp}),
      .convention = pick(random, std::array{PoolConvention::valid, PoolConvention::ceil}),
      .count_include_pad = draw(random, 0, 1) == 0};
  Dims shape{draw(random, 1, 6), pick(random, std::array{4, 5, 8, 24})};
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t kernel = pick(random, std::array{1, 2, 2, 3, 3, 3, 3, rank < 3 ? 9 : 4});
    options.kernel.push_back(kernel);
    options.stride.push_back(pick(random, std::array{1, 1, 2, 2, 3}));
    options.pad.push_back(draw(random, 0, kernel - 1));
    shape.push_back(kernel + draw(random, 0, 36 / rank / rank));
  }
  return {{layout.memory_shape(shape), pick(random, floating_dtypes), layout}, options};
}

/// Small whole numbers, which tie often and have exact sums.
Tensor random_whole_numbers(Random& random, const TensorType& type) {
  return tensor_of(type, random_tensor(random, {type.shape, DType::int8}, -4, 4).to_doubles());
}

/// Two devices may round a quotient or a root in different directions.
testing::AssertionResult agree(const Tensor& actual, const Tensor& expected) {
  const double last_place = expected.dtype() == DType::bfloat16  ? 0x1p-7
                            : expected.dtype() == DType::float16 ? 0x1p-10
                                                                 : 0;
  const std::vector<double> got = actual.to_doubles();
  const std::vector<double> wanted = expected.to_doubles();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::abs(got[i] - wanted[i]) <= last_place * std::abs(wanted[i]) + 2e-5) continue;
    return testing::AssertionFailure() << got[i] << " is not " << wanted[i] << " at " << i;
  }
  return testing::AssertionSuccess();
}

TEST_F(GpuPooling, AgreesWithTheCpuOnAlignedTensors) {
  for (const std::uint64_t seed : seeds(500)) {
    Random random(seed);
    const auto [type, options] = random_layer(random);
    SCOPED_TRACE("TARN_TEST_SEED=" + std::to_string(seed) + ": " + to_string(type) + " " +
                 testing::PrintToString(default_registry().at("Pooling").print(options)));
    const Tensor x = random_whole_numbers(random, type);
    const Tensor y = pool(x, options);
    const Tensor dy = random_whole_numbers(random, y.type());
    ASSERT_TRUE(agree(pool(x.to(gpu), options), y));
    ASSERT_TRUE(agree(pool_backward(dy.to(gpu), x.to(gpu), y.to(gpu), options),
                      pool_backward(dy, x, y, options)));
    if (options.type != PoolType::max) continue;
    ASSERT_TRUE(same_bits(max_pool_with_indices(x.to(gpu), options).indices,
                          max_pool_with_indices(x, options).indices));
  }
}

TEST_F(GpuPooling, APlanWithScratchRunsOnTheCallersStream) {
  Backend& backend = Backend::of(gpu);
  const Stream stream = backend.create_stream();
  const Tensor x = Tensor::from<float>({1, 1, 3}, {1, 4, 2}).to(gpu);
  const Tensor y = Tensor::empty({1, 1, 2}, DType::float32, gpu);
  const Tensor indices = Tensor::empty(y.shape(), DType::int64, gpu);
  PoolingPlan({.kernel = {2}}, x.type(), {.device = gpu, .stream = stream})
      .forward_with_indices(x, y, indices);
  EXPECT_EQ(indices.to_doubles(), std::vector<double>(2, 1));
  backend.destroy_stream(stream);
}

}  // namespace
}  // namespace tarn::test
