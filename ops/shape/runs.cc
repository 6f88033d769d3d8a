#include "ops/shape/runs.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "ops/steps.h"
#include "tarn/core/backend.h"
#include "tarn/ops/rearrange.h"

namespace tarn::shapes {
namespace {

/// Three runs along each of nine axes are fewer.
constexpr std::size_t most_pieces = 1 << 15;

/// For each of an axis's `size` positions in the result, the one that it reads.
Tensor sources_of(const Runs& runs, std::int64_t size) {
  const Tensor sources = Tensor::empty({size}, DType::int64);
  auto* const entries = sources.data<std::int64_t>();
  for (const Run& run : runs) {
    for (std::int64_t repeat = 0; run.length > 0 && repeat < run.repeats; ++repeat) {
      for (std::int64_t i = 0; i < run.length; ++i) {
        entries[run.to + repeat * run.period + i] = run.from + i * run.step;
      }
    }
  }
  return sources;
}

/// Along one axis, the forward operator is a Gather. This is its backward kernel.
struct Pass {
  Kernel kernel;
  Tensor indices;
  std::size_t output_bytes;
};

std::vector<Pass> plan_passes(const KernelSpec& spec, const std::vector<Runs>& runs) {
  const Dims& x = spec.outputs[0].shape;
  Dims axes;
  for (int axis = 0; axis < x.size(); ++axis) {
    const Runs& along = runs.data()[axis];
    if (along.size() != 1 || along[0].length != x[axis] || along[0].repeats != 1) {
      axes.push_back(axis);
    }
  }
  const auto prepare = [&](const TensorType& dy, const Tensor& indices, const TensorType& dx,
                           std::int64_t axis, Request request) {
    const Kernel kernel = prepare_step("GatherBackward", AxisOptions{axis},
                                       std::array{dy, indices.type(), dx}, request, spec);
    return Pass{kernel, indices.to(spec.device), dx.bytes()};
  };
  TensorType dy = spec.inputs[0];
  if (axes.empty()) {
    // dx is one row, into which dy flows.
    const TensorType row{{1, x.product()}, dy.dtype};
    return {prepare(row, list_of(Dims{0}), row, 0, spec.requests[0])};
  }
  std::vector<Pass> passes;
  for (const std::int64_t axis : axes) {
    const auto along = static_cast<int>(axis);
    TensorType dx = dy;
    dx.shape[along] = x[along];
    passes.push_back(prepare(dy, sources_of(runs.data()[axis], dy.shape[along]), dx, axis,
                             axis == axes.back() ? spec.requests[0] : Request::write));
    dy = dx;
  }
  return passes;
}

/// Scratch holds two partial results, which take turns, and then what the passes need.
Kernel chain(std::vector<Pass> passes) {
  Kernel kernel{.name = passes.back().kernel.name};
  std::size_t partial_bytes = 0;
  for (const Pass& pass : passes) {
    if (&pass != &passes.back()) partial_bytes = std::max(partial_bytes, pass.output_bytes);
    kernel.scratch_bytes = std::max(kernel.scratch_bytes, pass.kernel.scratch_bytes);
    kernel.held_bytes += pass.indices.bytes();
  }
  partial_bytes = round_up(partial_bytes, Backend::alignment);
  const std::size_t partials_bytes = std::min<std::size_t>(passes.size() - 1, 2) * partial_bytes;
  kernel.scratch_bytes += partials_bytes;
  kernel.run = [=, passes = std::move(passes)](const KernelCall& call) {
    const void* from = call.inputs[0];
    for (std::size_t i = 0; i < passes.size(); ++i) {
      void* const to =
          i + 1 < passes.size() ? call.scratch + i % 2 * partial_bytes : call.outputs[0];
      const std::array<const void*, 3> inputs{from, passes[i].indices.raw_data()};
      KernelCall step = call;
      step.inputs = inputs;
      step.outputs = {&to, 1};
      step.scratch += partials_bytes;
      passes[i].kernel.run(step);
      from = to;
    }
  };
  return kernel;
}

}  // namespace

layout::Pieces pieces_of_runs(const KernelSpec& spec, RunsOf runs_of) {
  const std::vector<Runs> runs = runs_of(spec, spec.inputs[0].shape);
  const Dims from = layout::byte_strides(spec.inputs[0]);
  const Dims to = layout::byte_strides(spec.outputs[0]);
  layout::Pieces pieces{{}};
  for (int axis = 0; axis < from.size(); ++axis) {
    layout::Pieces along;
    for (const Run& run : runs.data()[axis]) {
      along.push_back({run.from * from[axis],
                       run.to * to[axis],
                       {{run.length, run.step * from[axis], to[axis]},
                        {run.repeats, 0, run.period * to[axis]}}});
    }
    if (pieces.size() * along.size() > most_pieces) {
      fail("cannot extend {} to {} in one step; do fewer axes at a time", spec.inputs[0].shape,
           spec.outputs[0].shape);
    }
    pieces = layout::product(pieces, along);
  }
  return pieces;
}

Op& sum_over_runs(Op& backward, RunsOf runs_of) {
  const auto prepare = [=](const KernelSpec& spec) {
    if (spec.inputs[0].size() == 0) return prepare_empty_sums(spec);
    return chain(plan_passes(spec, runs_of(spec, spec.outputs[0].shape)));
  };
  return backward.dtypes(floating_dtypes).set<FCompute<Cpu>>(prepare).set<FCompute<Gpu>>(prepare);
}

}  // namespace tarn::shapes
