// AddressSanitizer does not see masked loads, so these tensors lie against pages that fault.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "core/arithmetic.h"
#include "tarn/ops/pooling_plan.h"
#include "tests/pooling/pooling_oracle.h"
#include "tests/pooling/problem.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

enum class Edge : std::uint8_t { start, end };

/// A copy that has a forbidden page just outside one edge.
Tensor fenced(const Tensor& contents, Edge edge) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t room = round_up(contents.bytes() + 1, page);
  void* const mapped =
      mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::shared_ptr<void> owner(mapped, [=](void* at) { munmap(at, room + 2 * page); });
  std::byte* const first = static_cast<std::byte*>(mapped) + page;
  EXPECT_EQ(mprotect(first, room, PROT_READ | PROT_WRITE), 0);
  const Tensor copy = Tensor::view(edge == Edge::start ? first : first + room - contents.bytes(),
                                   contents.type(), {}, owner);
  copy.copy_from(contents);
  return copy;
}

void expect_same_bits_at_both_edges(const Problem& problem) {
  SCOPED_TRACE(describe(problem));
  const Placement placement(problem.layout, problem.shape());
  Random random(problem.seed);
  const Tensor x = placement.pack(problem.dtype, {random_plane(random, problem.size.product(),
                                                               Data::smooth, problem.dtype, 1)});
  PoolingPlan plan(problem.options, x.type());
  const Tensor y = Tensor::zeros(plan.output_type());
  const Tensor workspace = Tensor::zeros(plan.workspace_type());
  const Tensor dx = Tensor::zeros(x.type());
  plan.forward(x, y, workspace);
  plan.backward(y, workspace, dx);

  for (const Edge edge : {Edge::start, Edge::end}) {
    const Tensor fenced_y = fenced(Tensor::zeros(y.type()), edge);
    const Tensor fenced_workspace = fenced(Tensor::zeros(workspace.type()), edge);
    const Tensor fenced_dx = fenced(Tensor::zeros(x.type()), edge);
    plan.forward(fenced(x, edge), fenced_y);
    plan.forward(fenced(x, edge), fenced_y, fenced_workspace);
    plan.backward(fenced_y, fenced_workspace, fenced_dx);
    EXPECT_TRUE(same_bits(fenced_y, y));
    EXPECT_TRUE(same_bits(fenced_dx, dx));
  }
}

TARN_SUITE_ON_EVERY_TARGET(PoolingAtPageEdges);

TEST_P(PoolingAtPageEdges, TouchesNothingOutsideItsTensors) {
  if (device() != Device::cpu()) GTEST_SKIP() << "the pages are the host's";
  for (const PoolType type : {PoolType::max, PoolType::avg}) {
    for (const std::uint64_t seed : seeds(200)) {
      Problem problem = random_problem(type, seed);
      problem.dtype = DType::float32;
      const Dims output_size = expected_output_size(problem.options, problem.size);
      if (std::ranges::min(output_size) < 1 || problem.shape().product() == 0) continue;
      expect_same_bits_at_both_edges(problem);
    }
  }
}

}  // namespace
}  // namespace tarn::test
