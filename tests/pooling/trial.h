#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tarn/ops/pooling_plan.h"
#include "tests/pooling/pooling_oracle.h"
#include "tests/pooling/problem.h"

namespace tarn::test {

/// A valid problem with its data and the oracle's answers, to run through PoolingPlan.
class Trial {
 public:
  /// `written_y` comes from a pass that takes no request.
  enum class Output : std::uint8_t { y, written_y, indices, dx };
  struct Result {
    const char* pass;
    Output output;
    /// On the host.
    Tensor tensor;
  };

  explicit Trial(const Problem& problem);

  /// Runs every form of the forward and the backward pass, on guarded tensors.
  std::vector<Result> run(const PlanOptions& where) const;
  /// Names the first element that the oracle does not allow.
  testing::AssertionResult check(const Result& result) const;

 private:
  using PlaneBounds = std::vector<Bounds>;

  void add_pattern(Random& random, const PoolingOracle& oracle);
  TensorType type_of(const Placement& placement, DType dtype) const;
  Tensor pack(const Placement& placement, const std::vector<Plane>& patterns, double tail) const;
  Guarded destination(Output output, Device device) const;

  Problem problem_;
  Placement input_;
  Placement output_;
  /// One for each distinct plane, like the bounds.
  std::vector<Plane> x_, y_, dy_, y_before_, dx_before_;
  std::vector<PlaneBounds> y_bounds_, written_y_bounds_, index_bounds_, dx_bounds_;
};

/// Whether every pass agrees with the oracle; or, if the problem is an error, whether it is
/// refused.
testing::AssertionResult matches_oracle(const Problem& problem, const PlanOptions& where);

}  // namespace tarn::test
