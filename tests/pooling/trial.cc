#include "tests/pooling/trial.h"

#include "core/fail.h"

namespace tarn::test {
namespace {

std::vector<Bounds> all_stored(const std::vector<Estimate>& estimates, const Plane& before,
                               Request request, DType dtype) {
  std::vector<Bounds> bounds(estimates.size());
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    bounds[i] = stored(estimates[i], request == Request::write ? 0 : before[i], request, dtype);
  }
  return bounds;
}

/// Describes an element that is out of bounds, or a tail that is not zero; empty if there is none.
/// Indices count the planes before theirs, `index_step` each.
template <class T>
std::string find_mismatch(const T* data, const Placement& placement,
                          const std::vector<std::vector<Bounds>>& patterns, double index_step) {
  std::string mismatch;
  placement.for_each_run([&](std::size_t plane, std::size_t first, std::size_t end) {
    if (!mismatch.empty()) return;
    const Bounds* const bounds = patterns[pattern_of(plane, patterns.size())].data();
    const T* const start = data + placement.planes[plane];
    const double plane_index = index_step * static_cast<double>(plane);
    for (std::size_t i = first; i < end; ++i) {
      const auto value = static_cast<double>(start[placement.cells[i]]);
      const double base = std::same_as<T, std::int64_t> && bounds[i].least >= 0 ? plane_index : 0;
      if (bounds[i].contain(value - base)) continue;
      mismatch = fmt::format("cell {} of plane {} is {}, not {} to {}", i, plane, value,
                             bounds[i].least + base, bounds[i].most + base);
      return;
    }
  });
  for (const std::int64_t cell : placement.cells) {
    for (const std::int64_t tail : placement.tails) {
      const auto value = static_cast<double>(data[tail + cell]);
      if (value != 0) return fmt::format("the tail at offset {} is {}", tail + cell, value);
    }
  }
  return mismatch;
}

}  // namespace

Trial::Trial(const Problem& problem)
    : problem_(problem),
      input_(problem.layout, problem.shape()),
      output_(problem.layout, with_planes(problem.batch, problem.channels,
                                          expected_output_size(problem.options, problem.size))) {
  const PoolingOracle oracle(problem.options, problem.size, problem.dtype);
  const std::size_t work = oracle.tap_count() + 8 * (input_.cells.size() + output_.cells.size());
  const std::size_t affordable = std::max<std::size_t>(20'000 / work, 2);
  Random random(problem.seed);
  while (x_.size() < std::min(input_.planes.size(), affordable)) add_pattern(random, oracle);
}

void Trial::add_pattern(Random& random, const PoolingOracle& oracle) {
  const DType dtype = problem_.dtype;
  const Request request = problem_.request;
  // Some planes have several special values in a window, and some have few in all.
  const std::int64_t rarity =
      (oracle.tap_count() / std::ssize(output_.cells) + 2) * pick(random, std::array{1, 2, 30}) / 2;
  const auto plane_for = [&](const Placement& placement, Data data) {
    return random_plane(random, placement.cells.size(), data, dtype, rarity);
  };
  const auto before_for = [&](const Placement& placement) {
    // Whole numbers keep an exact sum exact, in whatever order it meets them.
    const bool whole =
        is_floating(dtype) && (problem_.data == Data::ties || problem_.data == Data::special);
    return request == Request::write ? Plane()
                                     : plane_for(placement, whole ? Data::ties : Data::smooth);
  };

  const Plane& x = x_.emplace_back(plane_for(input_, problem_.data));
  const std::vector<Estimate> y = oracle.forward(x);
  y_bounds_.push_back(all_stored(y, y_before_.emplace_back(before_for(output_)), request, dtype));
  if (problem_.options.type == PoolType::max) {
    written_y_bounds_.push_back(all_stored(y, {}, Request::write, dtype));
    index_bounds_.push_back(all_stored(oracle.indices(x), {}, Request::write, DType::int64));
  }
  if (!is_floating(dtype)) return;

  Plane& rounded_y = y_.emplace_back();
  for (const Estimate& estimate : y) rounded_y.push_back(rounded(estimate.value, dtype));
  const Plane& dy =
      dy_.emplace_back(plane_for(output_, draw(random, 0, 1) ? problem_.data : Data::smooth));
  dx_bounds_.push_back(all_stored(oracle.backward(dy, x, rounded_y),
                                  dx_before_.emplace_back(before_for(input_)), request, dtype));
}

TensorType Trial::type_of(const Placement& placement, DType dtype) const {
  return problem_.tagged ? placement.type(dtype) : TensorType{placement.shape, dtype};
}

Tensor Trial::pack(const Placement& placement, const std::vector<Plane>& patterns,
                   double tail) const {
  return placement.pack(problem_.dtype, patterns, tail)
      .viewed_as(type_of(placement, problem_.dtype));
}

Guarded Trial::destination(Output output, Device device) const {
  if (output == Output::indices) return Guarded(type_of(output_, DType::int64), device);
  const Placement& placement = output == Output::dx ? input_ : output_;
  if (problem_.request == Request::write || output == Output::written_y) {
    return Guarded(type_of(placement, problem_.dtype), device);
  }
  return Guarded(pack(placement, output == Output::dx ? dx_before_ : y_before_, 0), device);
}

std::vector<Trial::Result> Trial::run(const PlanOptions& where) const {
  const PoolType type = problem_.options.type;
  const Request request = problem_.request;
  const double tail = garbage(problem_.dtype);
  const Guarded x(pack(input_, x_, tail), where.device);
  PoolingPlan plan(problem_.options, x.tensor().type(), where);
  const Guarded workspace(plan.workspace_type(), where.device);

  std::vector<Result> results;
  const auto record = [&](const char* pass, Output output, const auto& fill) {
    const Guarded guarded = destination(output, where.device);
    fill(guarded.tensor());
    results.push_back({pass, output, guarded.tensor().to(Device::cpu())});
  };
  record("forward", Output::y, [&](const Tensor& y) { plan.forward(x, y, request); });
  if (type == PoolType::max) {
    record("forward with a workspace", Output::y,
           [&](const Tensor& y) { plan.forward(x, y, workspace, request); });
    record("forward with indices", Output::written_y, [&](const Tensor& y) {
      record("indices", Output::indices,
             [&](const Tensor& indices) { plan.forward_with_indices(x, y, indices); });
    });
  }
  if (!is_floating(problem_.dtype)) return results;

  const Guarded dy(pack(output_, dy_, tail), where.device);
  if (type != PoolType::lp) {
    record("backward from the workspace", Output::dx,
           [&](const Tensor& dx) { plan.backward(dy, workspace, dx, request); });
  }
  // The other types read neither, so a few of their problems are enough.
  if (type == PoolType::max || type == PoolType::lp || problem_.seed % 4 == 1) {
    const Guarded y(pack(output_, y_, tail), where.device);
    record("backward from x and y", Output::dx,
           [&](const Tensor& dx) { plan.backward(dy, x, y, dx, request); });
  }
  return results;
}

testing::AssertionResult Trial::check(const Result& result) const {
  const auto& bounds = *std::array{&y_bounds_, &written_y_bounds_, &index_bounds_,
                                   &dx_bounds_}[static_cast<std::size_t>(result.output)];
  const std::string mismatch =
      visit_dtype(result.tensor.dtype(), [&]<class T>(std::type_identity<T>) {
        return find_mismatch(result.tensor.data<T>(),
                             result.output == Output::dx ? input_ : output_, bounds,
                             static_cast<double>(input_.cells.size()));
      });
  if (mismatch.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result.pass << ": " << mismatch;
}

testing::AssertionResult matches_oracle(const Problem& problem, const PlanOptions& where) {
  const testing::ScopedTrace trace(__FILE__, __LINE__, describe(problem));
  const auto failure = [&] { return testing::AssertionFailure() << describe(problem) << "\n  "; };
  const bool is_valid = std::ranges::min(expected_output_size(problem.options, problem.size)) >= 1;
  try {
    if (!is_valid) {
      const PoolingPlan plan(problem.options,
                             Placement(problem.layout, problem.shape()).type(problem.dtype), where);
      return failure() << "an output size below 1 was not refused";
    }
    const Trial trial(problem);
    for (const Trial::Result& result : trial.run(where)) {
      if (const auto verdict = trial.check(result); !verdict) return failure() << verdict.message();
    }
  } catch (const Error& error) {
    const bool names_the_cause =
        std::string_view(error.what()).find("output size") != std::string_view::npos;
    if (is_valid || !names_the_cause) return failure() << error.what();
  }
  return testing::AssertionSuccess();
}

}  // namespace tarn::test
