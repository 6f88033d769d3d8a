// Tensors beyond the cache may be pooled in small pieces, with prefetches between them. They would
// take the oracle too long, so they repeat a small problem, whose results must repeat too.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>

#include "tarn/ops/pooling_plan.h"
#include "tests/pooling/pooling_oracle.h"
#include "tests/pooling/problem.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

Tensor repeated(const Tensor& part, const TensorType& type) {
  const Tensor whole = Tensor::empty(type);
  for (std::size_t at = 0; at < whole.bytes(); at += part.bytes()) {
    std::memcpy(static_cast<std::byte*>(whole.raw_data()) + at, part.raw_data(), part.bytes());
  }
  return whole;
}

/// The values, with and without a workspace, and the gradient for a `dy` that is the values.
std::vector<Tensor> results_of(const PoolOptions& options, const Tensor& x) {
  PoolingPlan plan(options, x.type());
  const Tensor y = Tensor::empty(plan.output_type());
  const Tensor recorded = Tensor::empty(plan.output_type());
  const Tensor workspace = Tensor::empty(plan.workspace_type());
  plan.forward(x, y);
  plan.forward(x, recorded, workspace);
  // The other gradients are rounded, and so depend on the order of their sums.
  const bool is_exact = options.type == PoolType::max || options.type == PoolType::sum;
  if (!is_exact || !is_floating(x.dtype())) return {y, recorded};
  const Tensor dx = Tensor::empty(x.type());
  plan.backward(y, workspace, dx);
  return {y, recorded, dx};
}

void expect_results_to_repeat(const Problem& problem) {
  SCOPED_TRACE(describe(problem));
  // Small positive whole numbers have exact sums, and no zero has a sign.
  Random random(problem.seed);
  std::vector<Plane> planes(7, Plane(problem.size.product()));
  for (Plane& plane : planes) {
    std::ranges::generate(plane, [&] { return static_cast<double>(draw(random, 1, 9)); });
  }
  const Tensor x = Placement(problem.layout, problem.shape()).pack(problem.dtype, planes);
  const std::vector<Tensor> wanted = results_of(problem.options, x);

  constexpr std::size_t beyond_cache = std::size_t{33} << 20;
  const auto copies = static_cast<std::int64_t>(beyond_cache / (x.bytes() + wanted[0].bytes()) + 1);
  const Placement large(problem.layout,
                        with_planes(copies * problem.batch, problem.channels, problem.size));
  const std::vector<Tensor> got =
      results_of(problem.options, repeated(x, large.type(problem.dtype)));
  for (std::size_t i = 0; i < got.size(); ++i) {
    EXPECT_TRUE(same_bits(got[i], repeated(wanted[i], got[i].type()))) << "result " << i;
  }
}

/// Whether copies of the input follow each other in memory, and sums stay exact.
bool can_repeat(const Problem& problem) {
  const Dims output_size = expected_output_size(problem.options, problem.size);
  return problem.layout.starts_with('N') && problem.layout.find('n') == std::string::npos &&
         std::ranges::min(output_size) > 0 && problem.shape().product() >= 256 &&
         problem.size.product() <= 100'000 && !problem.options.global &&
         problem.options.output_size.empty() && problem.options.kernel.product() <= 256;
}

TARN_SUITE_ON_EVERY_TARGET(PoolingBeyondTheCache);

TEST_P(PoolingBeyondTheCache, GivesWhatItsPartsGive) {
  if (device() != Device::cpu()) GTEST_SKIP() << "only the CPU prefetches";
  for (const PoolType type : {PoolType::max, PoolType::avg, PoolType::sum, PoolType::lp}) {
    for (const std::uint64_t seed : seeds(10)) {
      Problem problem = random_problem(type, seed);
      problem.options.p = 2;
      if (can_repeat(problem)) expect_results_to_repeat(problem);
    }
  }
}

}  // namespace
}  // namespace tarn::test
