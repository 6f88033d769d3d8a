// The kernels of every target against the oracle and against known answers.

#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tarn/ops/pooling.h"
#include "tests/pooling/trial.h"
#include "tests/support/gpu.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"

namespace tarn::test {
namespace {

using enum PoolType;
using Values = std::vector<double>;

constexpr std::array pool_types{max, avg, sum, lp};
constexpr double inf = INFINITY;

TARN_SUITE_ON_EVERY_TARGET(PoolingRandom);
TARN_SUITE_ON_EVERY_TARGET(PoolingKnown);
TARN_SUITE_ON_EVERY_TARGET(PoolingTable);

/// Reports the first few problems that fail.
void expect_oracle_answers(const std::vector<Problem>& problems, Device device) {
  int failures = 0;
  for (const Problem& problem : problems) {
    const testing::AssertionResult verdict = matches_oracle(problem, {.device = device});
    if (verdict) continue;
    ADD_FAILURE() << verdict.message();
    if (++failures == 5) return;
  }
}

std::vector<Problem> random_problems(PoolType type, int count, Scope scope = Scope::any) {
  std::vector<Problem> problems;
  for (const std::uint64_t seed : seeds(count))
    problems.push_back(random_problem(type, seed, scope));
  return problems;
}

TEST_P(PoolingRandom, Max) { expect_oracle_answers(random_problems(max, 1000), device()); }
TEST_P(PoolingRandom, Avg) { expect_oracle_answers(random_problems(avg, 800), device()); }
TEST_P(PoolingRandom, Sum) { expect_oracle_answers(random_problems(sum, 200), device()); }
TEST_P(PoolingRandom, Lp) { expect_oracle_answers(random_problems(lp, 400), device()); }

/// On a GPU the thread count means nothing, and this shows that runs repeat.
void expect_same_bits_on_any_team(const Problem& problem, Device device) {
  SCOPED_TRACE(describe(problem));
  const Trial trial(problem);
  const auto alone = trial.run({.device = device, .threads = 1});
  for (const Trial::Result& result : alone) ASSERT_TRUE(trial.check(result));
  for (const int threads : {2, 3, 7}) {
    const auto shared = trial.run({.device = device, .threads = threads});
    for (std::size_t i = 0; i < alone.size(); ++i) {
      ASSERT_TRUE(same_bits(alone[i].tensor, shared[i].tensor))
          << alone[i].pass << " on " << threads << " threads";
    }
  }
}

TEST_P(PoolingRandom, SameBitsForAnyThreadCount) {
  for (const PoolType type : pool_types) {
    for (const Problem& problem : random_problems(type, 10, Scope::large)) {
      ASSERT_NO_FATAL_FAILURE(expect_same_bits_on_any_team(problem, device()));
    }
  }
}

Dims parse_sizes(std::istream& in) {
  Dims sizes;
  do {
    sizes.push_back(0);
    in >> sizes.back();
  } while (in.get() == 'x');
  return sizes;
}

/// A row is: pooling, layout, input, kernel, stride, dilation, pad_begin, pad_end, output.
Problem parse_geometry(std::istream& row) {
  std::string pooling;
  Problem problem;
  row >> pooling >> problem.layout;
  const Dims shape = parse_sizes(row);
  problem.batch = shape[0];
  problem.channels = shape[1];
  problem.size = shape.slice(2, shape.size());
  problem.options = {.type = pooling == "max" ? max : avg,
                     .kernel = parse_sizes(row),
                     .stride = parse_sizes(row),
                     .dilation = parse_sizes(row),
                     .pad_begin = parse_sizes(row),
                     .pad_end = parse_sizes(row),
                     .count_include_pad = pooling == "avg_include_pad"};
  return problem;
}

TEST_P(PoolingTable, GeometriesOfOneDnn) {
  const char* const folder = std::getenv("TARN_SHARED_DATA");
  if (folder == nullptr) GTEST_SKIP() << "TARN_SHARED_DATA is not set";
  std::ifstream table(std::string(folder) + "/pooling-geometries.tsv");
  std::string line;
  ASSERT_TRUE(std::getline(table, line)) << "no pooling-geometries.tsv in " << folder;

  std::vector<Problem> problems;
  std::uint64_t rows = 0;
  for (; std::getline(table, line); ++rows) {
    std::istringstream row(line);
    Problem problem = parse_geometry(row);
    problem.seed = rows;
    const PoolingPlan plan(problem.options,
                           Placement(problem.layout, problem.shape()).type(problem.dtype));
    EXPECT_EQ(plan.output_type().logical_shape(), parse_sizes(row)) << line;
    // A target that is scaled down runs only the smaller rows.
    const double most_elements = test_scale() < 1 ? 1e6 * test_scale() : inf;
    if (static_cast<double>(plan.input_type().size()) <= most_elements) problems.push_back(problem);
  }
  EXPECT_EQ(rows, 163);
  expect_oracle_answers(problems, device());
}

/// One plane, pooled eagerly in several places of a tensor, so that it meets vector bodies and
/// tails.
class OnePlane {
 public:
  OnePlane(const Values& x, const PoolOptions& options, Device device, DType dtype = DType::float32,
           const Dims& size = {})
      : x_(x), options_(options), device_(device), dtype_(dtype), size_(size) {
    if (size.empty()) size_ = {std::ssize(x)};
  }

  /// The gradient is that for an output gradient of ones.
  void expect(const Values& y, const Values& dx = {}, double tolerance = 0x1p-22) const {
    const std::string spatial = spatial_letters(size_.size());
    for (const std::string& layout : {"NC" + spatial, "N" + spatial + "C", "NC" + spatial + "8c"}) {
      SCOPED_TRACE(layout + " " + to_string(dtype_));
      const Placement in(layout, with_planes(1, channels, size_));
      const Placement out(layout, with_planes(1, channels, expected_output_size(options_, size_)));
      const Tensor input = in.pack(dtype_, {x_}).to(device_);
      const Tensor output = pool(input, options_);
      expect_planes(out.unpack(output), y, tolerance);
      if (dx.empty()) continue;
      const Tensor ones = out.pack(dtype_, {Values(y.size(), 1)}).to(device_);
      expect_planes(in.unpack(pool_backward(ones, input, output, options_)), dx, tolerance);
    }
  }

 private:
  static constexpr int channels = 19;

  static void expect_planes(const std::vector<Plane>& planes, const Values& wanted,
                            double tolerance) {
    const auto is_near = [=](double got, double want) {
      return got == want || (std::isnan(got) && std::isnan(want)) ||
             (std::isfinite(want) && std::abs(got - want) <= tolerance * std::abs(want));
    };
    for (const Plane& plane : planes) {
      ASSERT_TRUE(std::ranges::equal(plane, wanted, is_near))
          << testing::PrintToString(plane) << " is not " << testing::PrintToString(wanted);
    }
  }

  Values x_;
  PoolOptions options_;
  Device device_;
  DType dtype_;
  Dims size_;
};

TEST_P(PoolingKnown, CeilDropsAWindowThatFullKeeps) {
  PoolOptions options{.kernel = {2}, .stride = {2}, .pad = {1}, .convention = PoolConvention::ceil};
  OnePlane({1, 2, 3, 4, 5}, options, device()).expect({1, 3, 5});
  options.convention = PoolConvention::full;
  OnePlane({1, 2, 3, 4, 5}, options, device())
      .expect({1, 3, 5, lowest_value(DType::float32)}, {1, 0, 1, 0, 1}, 0);
}

TEST_P(PoolingKnown, AvgCountsPaddingButNotOverhang) {
  PoolOptions options{
      .type = avg, .kernel = {2}, .stride = {2}, .convention = PoolConvention::ceil};
  OnePlane({1, 2, 3, 4, 5}, options, device()).expect({1.5, 3.5, 5}, {0.5, 0.5, 0.5, 0.5, 1});
  options.kernel = {3};
  options.pad = {1};
  OnePlane({1, 2, 3, 4, 5, 6}, options, device()).expect({1, 3, 5, 3});
  options.count_include_pad = false;
  OnePlane({1, 2, 3, 4, 5, 6}, options, device()).expect({1.5, 3, 5, 6});
  OnePlane({1, 2, 3, 4, 5},
           {.type = avg, .kernel = {2}, .stride = {2}, .pad_begin = {2}, .pad_end = {3}}, device())
      .expect({0, 1.5, 3.5, 2.5, 0});
}

TEST_P(PoolingKnown, TheFirstMaximumOrNanGetsTheGradient) {
  for (const PoolOptions& options : {PoolOptions{.kernel = {2, 2}}, PoolOptions{.global = true}}) {
    const auto square = [&](const Values& x) {
      return OnePlane(x, options, device(), DType::float32, {2, 2});
    };
    square({0, 7, 7, 0}).expect({7}, {0, 1, 0, 0});
    square({inf, NAN, NAN, 9}).expect({NAN}, {0, 1, 0, 0});
    square({-inf, -inf, -inf, -inf}).expect({-inf}, {1, 0, 0, 0});
  }
}

TEST_P(PoolingKnown, TheLowestValueIsNotAnEmptyWindow) {
  for (const DType dtype : floating_dtypes) {
    const double lowest = lowest_value(dtype);
    OnePlane({lowest, -inf, lowest}, {.kernel = {2}, .stride = {2}, .pad = {3}}, device(), dtype)
        .expect({lowest, lowest, lowest, lowest}, {1, 0, 1}, 0);
  }
}

TEST_P(PoolingKnown, MaxOrdersEveryValueOfTheHalves) {
  constexpr std::int64_t patterns = 1 << 16;
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    // Each value meets the next one, the next of the other sign, and one far away.
    for (const std::int64_t distance : {1, 0x8001, 0x3C01}) {
      const Tensor x = Tensor::empty({1, 1, 2 * patterns}, dtype);
      auto* const bits = static_cast<std::uint16_t*>(x.raw_data());
      for (std::int64_t i = 0; i < 2 * patterns; ++i) {
        bits[i] = static_cast<std::uint16_t>(i / 2 + i % 2 * distance);
      }
      const Values taps = x.to_doubles();
      const Values y = max_pool(x.to(device()), {2}).to_doubles();
      for (std::size_t i = 0; i < y.size(); ++i) {
        const double a = taps[2 * i], b = taps[2 * i + 1];
        ASSERT_TRUE(std::isunordered(a, b) ? std::isnan(y[i]) : y[i] == std::max(a, b))
            << to_string(dtype) << ": the max of " << a << " and " << b << " is not " << y[i];
      }
    }
  }
}

TEST_P(PoolingKnown, AWorkspaceTellsTheLastTapFromNone) {
  std::vector<Problem> problems;
  for (const Dims& kernel : {Dims{1, 255},
                             {1, 256},
                             {16, 16},
                             {257, 1},
                             {255, 257},
                             {1, 65536},
                             {256, 256},
                             {257, 257}}) {
    for (const char* layout : {"NCHW", "NHWC"}) {
      // The first window is the whole plane, and the second is empty.
      problems.push_back(
          {.options = {.kernel = kernel, .stride = kernel, .pad_end = {0, kernel[1]}},
           .channels = 2,
           .size = kernel,
           .layout = layout,
           .data = Data::rising});
    }
  }
  expect_oracle_answers(problems, device());
}

TEST_P(PoolingKnown, ABlockOfImagesMayComeFirst) {
  std::vector<Problem> problems;
  for (const PoolType type : {max, avg}) {
    for (const std::int64_t batch : {3, 5}) {
      problems.push_back({.options = {.type = type, .kernel = {2, 2}},
                          .batch = batch,
                          .channels = 3,
                          .size = {4, 5},
                          .layout = "4nNHWC"});
    }
  }
  expect_oracle_answers(problems, device());
}

TEST_P(PoolingKnown, Lp) {
  OnePlane({3, -4}, {.type = lp, .kernel = {2}, .p = 1}, device()).expect({7}, {1, -1});
  OnePlane({3, -4}, {.type = lp, .kernel = {2}, .p = 1, .lp_signed = true}, device())
      .expect({-1}, {1, 1});
  OnePlane({3, -4}, {.type = lp, .kernel = {2}}, device()).expect({5}, {0.6, -0.8});
  OnePlane({0, 0}, {.type = lp, .kernel = {2}}, device()).expect({0}, {0, 0});
}

TEST_P(PoolingKnown, AdaptiveWindows) {
  const PoolOptions to_three{.type = avg, .output_size = {3}};
  OnePlane({1, 2, 3, 4, 5}, to_three, device()).expect({1.5, 3, 4.5});
  OnePlane({1, 2}, to_three, device()).expect({1, 1.5, 2});
}

TEST_P(PoolingKnown, IntegersRoundToEven) {
  OnePlane({0, 1, 2, 3, -4, -5, 127, 126}, {.type = avg, .kernel = {2}}, device(), DType::int8)
      .expect({0, 2, 2, 0, -4, 61, 126});
}

TEST_P(PoolingKnown, HugeWindowsCostNoMoreThanTheirCellsInTheInput) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  const auto along_the_row = [&](const PoolOptions& options) {
    return OnePlane({1, 4, 2}, options, device());
  };
  along_the_row({.kernel = {huge}, .pad_end = {huge - 1}}).expect({4, 4, 2}, {0, 2, 1});
  along_the_row({.type = sum, .kernel = {huge}, .pad_begin = {huge - 1}})
      .expect({1, 5, 7}, {3, 2, 1});
  along_the_row({.type = sum, .kernel = {2}, .dilation = {huge}, .pad_begin = {huge}})
      .expect({1, 4, 2}, {1, 1, 1});
  along_the_row({.type = avg, .kernel = {2}, .stride = {huge}, .pad = {huge}})
      .expect({0, 2.5, 0}, {0.5, 0.5, 0});
}

TEST_P(PoolingKnown, AnEmptyInputCostsNothingHoweverLongItsOtherAxes) {
  const Tensor x = Tensor::empty({1, 2, 0, std::int64_t{1} << 45}, DType::float32, device());
  EXPECT_EQ(global_pool(x, avg).to_doubles(), Values(2, 0));
  const auto [y, indices] = max_pool_with_indices(x, {.output_size = {2, 3}});
  EXPECT_EQ(y.to_doubles(), Values(12, lowest_value(DType::float32)));
  EXPECT_EQ(indices.to_doubles(), Values(12, -1));
}

TEST_P(PoolingKnown, OneAxisMayGrowWhileAnotherShrinks) {
  std::vector<Problem> problems;
  for (const PoolType type : pool_types) {
    for (const char* layout : {"NCHW", "NHWC"}) {
      for (const auto& [kernel, stride] : {std::pair{37, 1}, {4, 4}, {5, 4}, {7, 9}}) {
        for (const int tall : {2, 9}) {
          problems.push_back({.options = {.type = type,
                                          .kernel = {tall, kernel},
                                          .stride = {1, stride},
                                          .pad_begin = {8, 0},
                                          .pad_end = {8, 0}},
                              .channels = 2,
                              .size = {2, 43},
                              .layout = layout,
                              .data = Data::ties});
        }
      }
    }
  }
  expect_oracle_answers(problems, device());
}

TEST_P(PoolingKnown, PaddingMayFillWholeTiles) {
  constexpr std::int64_t pad = 40'000;
  const auto padded = [](const Values& middle, double empty) {
    Values y(2 * pad + 2, empty);
    std::ranges::copy(middle, y.begin() + pad - 1);
    return y;
  };
  OnePlane({1, 4, 2}, {.kernel = {2}, .pad = {pad}}, device())
      .expect(padded({1, 4, 4, 2}, lowest_value(DType::float32)), {1, 2, 1});
  OnePlane({1, 4, 2}, {.type = avg, .kernel = {2}, .pad = {pad}, .count_include_pad = false},
           device())
      .expect(padded({1, 2.5, 3, 2}, 0), {1.5, 1, 1.5});
}

TEST_P(PoolingKnown, TensorsPast2To31Elements) {
  if (is_stand_in(device())) GTEST_SKIP() << "too large for the stand-in";
  constexpr std::int64_t stride = 1 << 25;
  for (const auto& [layout, channels] : {std::pair{"NCW", 1}, {"NCW", 65}, {"NWC", 65}}) {
    const std::int64_t steps = 65 / channels;
    const TensorType type{Layout(layout).memory_shape({1, channels, steps * stride + 2}),
                          DType::uint8, layout};
    // Pages that are never written take no memory.
    const std::shared_ptr<void> memory(std::calloc(type.bytes(), 1), std::free);
    const Tensor x = Tensor::view(memory.get(), type);
    x.data<std::uint8_t>()[x.size() - 1] = 7;
    const auto [y, indices] =
        max_pool_with_indices(x.to(device()), {.kernel = {2}, .stride = {stride}});
    EXPECT_EQ(y.to_doubles().back(), 7) << layout;
    EXPECT_EQ(indices.to_doubles().back(), x.size() - 1) << layout;
  }
}

TEST_P(PoolingKnown, AnOutputDependsOnlyOnItsOwnWindow) {
  OnePlane({1e8, 1, 1, 1, 1}, {.type = avg, .kernel = {2}}, device()).expect({5e7, 1, 1, 1});
  OnePlane({inf, 1, 1, 1}, {.type = avg, .kernel = {2}}, device()).expect({inf, 1, 1});

  // Wide windows are where a running sum would pay.
  constexpr int spoiled = 70;
  for (const PoolType type : pool_types) {
    for (const std::int64_t kernel : {4, 16, 64}) {
      for (const double outlier : Values{0x1p60, inf, NAN}) {
        const auto taps = static_cast<double>(kernel);
        Values x(200, 1);
        x[spoiled] = outlier;
        Values y(x.size() - kernel + 1, type == sum ? taps : type == lp ? std::sqrt(taps) : 1);
        std::fill_n(&y[spoiled - kernel + 1], kernel, type == avg ? outlier / taps : outlier);
        OnePlane(x, {.type = type, .kernel = {kernel}}, device()).expect(y);
      }
    }
  }
}

TEST_P(PoolingKnown, LpNeitherOverflowsNorUnderflowsWhereTheResultFits) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const double extreme = dtype == DType::float32 ? 1e30 : 1e300;
    for (const double p : {2.0, 3.0, 7.5, 100.0}) {
      // Two windows side by side, so that no one scale suits both.
      const Values x{3 * extreme, -4 * extreme, 3 / extreme, -4 / extreme, 3, -4};
      const double norm = std::pow(std::pow(3, p) + std::pow(4, p), 1 / p);
      const double low = std::pow(3 / norm, p - 1);
      const double high = -std::pow(4 / norm, p - 1);
      SCOPED_TRACE(p);
      OnePlane(x, {.type = lp, .kernel = {2}, .stride = {2}, .p = p}, device(), dtype)
          .expect({norm * extreme, norm / extreme, norm}, {low, high, low, high, low, high},
                  p * (dtype == DType::float32 ? 0x1p-19 : 0x1p-48));
    }
  }
}

}  // namespace
}  // namespace tarn::test
