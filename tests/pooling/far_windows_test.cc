// Kernels, strides, dilations and pads of up to 2^48 on tiny tensors. The oracle walks over taps,
// which these have too many of, so here each input cell is asked whether it is in a window.

#include <gmock/gmock.h>

#include <algorithm>

#include "tarn/core/error.h"
#include "tarn/ops/pooling.h"
#include "tests/pooling/placement.h"
#include "tests/pooling/pooling_oracle.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(PoolingFarWindows);

class FarWindows {
 public:
  explicit FarWindows(Random& random) {
    const std::int64_t rank = draw(random, 1, 3);
    // A few pass the limits, and many come close to them.
    const std::int64_t far_axis = draw(random, 0, rank - 1);
    for (int axis = 0; axis < rank; ++axis) add_axis(random, axis == far_axis ? 48 : 4);
  }

  /// Whether an input cell is a tap of an output. Both count in row-major order.
  bool joins(std::int64_t output, std::int64_t cell) const {
    for (int axis = in.size() - 1; axis >= 0; output /= out[axis], cell /= in[axis--]) {
      const std::int64_t along = cell % in[axis];
      const std::int64_t distance =
          along + options.pad_begin[axis] - output % out[axis] * options.stride[axis];
      const std::int64_t dilation = options.dilation[axis];
      if (distance < 0 || distance % dilation != 0 || distance / dilation >= options.kernel[axis]) {
        return false;
      }
    }
    return true;
  }

  PoolOptions options;
  Dims in;
  Dims out;

 private:
  void add_axis(Random& random, std::int64_t bits) {
    const auto length = [&](std::int64_t most_bits) {
      const std::int64_t exponent = draw(random, 0, 1) == 0 ? 0 : draw(random, 0, most_bits);
      return (std::int64_t{1} << exponent) + draw(random, 0, 2);
    };
    const std::int64_t kernel_bits = draw(random, 0, bits);
    const std::int64_t kernel = length(kernel_bits);
    const std::int64_t dilation = length(bits - kernel_bits);
    const std::int64_t stride = length(bits);
    in.push_back(pick(random, std::array{1, 2, 3, 5, 13}));
    out.push_back(pick(random, std::array{1, 2, 3, 5, 13}));
    // Some tap of some window lands on the input.
    const std::int64_t tap =
        draw(random, 0, out.back() - 1) * stride + draw(random, 0, kernel - 1) * dilation;
    const std::int64_t pad = std::max<std::int64_t>(tap - draw(random, 0, in.back() - 1), 0);
    options.kernel.push_back(kernel);
    options.stride.push_back(stride);
    options.dilation.push_back(dilation);
    options.pad_begin.push_back(pad);
    options.pad_end.push_back((out.back() - 1) * stride + (kernel - 1) * dilation + 1 - in.back() -
                              pad);
  }
};

/// One plane's results, for an output gradient of ones.
struct FarAnswers {
  FarAnswers(const FarWindows& windows, const Plane& x) : dx(x.size()) {
    const bool is_max = windows.options.type == PoolType::max;
    for (std::int64_t output = 0; output < windows.out.product(); ++output) {
      std::vector<std::size_t> cells;
      for (std::size_t cell = 0; cell < x.size(); ++cell) {
        if (windows.joins(output, static_cast<std::int64_t>(cell))) cells.push_back(cell);
      }
      if (is_max && !cells.empty()) {
        cells = {*std::ranges::max_element(cells, {}, [&](std::size_t cell) { return x[cell]; })};
      }
      y.push_back(is_max && cells.empty() ? lowest_value(DType::float32) : 0);
      for (const std::size_t cell : cells) {
        y.back() += x[cell];
        dx[cell] += 1;
      }
    }
  }

  Plane y;
  Plane dx;
};

TEST_P(PoolingFarWindows, GiveWhatTheirCellsInTheInputDo) {
  std::size_t refused = 0;
  for (const std::uint64_t seed : seeds(150)) {
    Random random(seed);
    FarWindows windows(random);
    if (windows.in.product() * windows.out.product() > 20'000) continue;
    PoolOptions& options = windows.options;
    options.type = pick(random, std::array{PoolType::max, PoolType::sum});
    const std::string spatial = spatial_letters(windows.in.size());
    const std::string layout = pick(random, std::array{"NC" + spatial, "N" + spatial + "C"});
    const Placement in(layout, with_planes(1, 3, windows.in));
    const Placement out(layout, with_planes(1, 3, windows.out));
    SCOPED_TRACE("TARN_TEST_SEED=" + std::to_string(seed) + ": " + to_string(windows.in) + layout +
                 testing::PrintToString(default_registry().at("Pooling").print(options)));

    const Plane plane = random_tensor(random, {windows.in, DType::int8}, -9, 9).to_doubles();
    const FarAnswers wanted(windows, plane);
    const Tensor x = in.pack(DType::float32, {plane}).to(device());
    const Tensor ones = out.pack(DType::float32, {Plane(wanted.y.size(), 1)}).to(device());
    try {
      const Tensor y = pool(x, options);
      ASSERT_THAT(out.unpack(y), testing::Each(wanted.y));
      ASSERT_THAT(in.unpack(pool_backward(ones, x, y, options)), testing::Each(wanted.dx));
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("2^5"));
      ++refused;
    }
  }
  EXPECT_LE(refused, seeds(150).size() / 10 + 1);
}

}  // namespace
}  // namespace tarn::test
