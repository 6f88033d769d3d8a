#include "ops/pooling/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "ops/layout/cpu/tails.h"
#include "ops/pooling/cpu/global_max.h"
#include "ops/pooling/cpu/pass.h"
#include "ops/pooling/global.h"
#include "ops/pooling/plan.h"
#include "ops/reduce/cpu/kernels.h"
#include "tarn/core/backend.h"

namespace tarn::pooling::cpu {
namespace {

/// The passes only read their inputs, but address all memory alike.
std::byte* input_bytes(const KernelCall& call, std::size_t index) {
  return index < call.inputs.size() ? const_cast<std::byte*>(call.input<std::byte>(index))
                                    : nullptr;
}

Tensors forward_tensors(const KernelCall& call) {
  Tensors tensors;
  tensors.bases[Memory::source] = input_bytes(call, 0);
  tensors.bases[Memory::target] = call.output<std::byte>(values_output);
  if (call.outputs.size() > workspace_output) {
    tensors.bases[Memory::beside_target] = call.output<std::byte>(workspace_output);
    tensors.indices = call.output<std::int64_t>(indices_output);
  }
  return tensors;
}

Tensors backward_tensors(const KernelCall& call) {
  Tensors tensors;
  tensors.bases[Memory::source] = input_bytes(call, dy_input);
  tensors.bases[Memory::beside_source] = input_bytes(call, saved_input);
  tensors.bases[Memory::beside_target] = input_bytes(call, x_input);
  tensors.bases[Memory::target] = call.output<std::byte>(0);
  return tensors;
}

Kernel prepare_task(const Task& task, int threads) {
  const bool is_forward = task.direction == Direction::forward;
  const bool has_ranks =
      task.geometry.type == PoolType::max && (task.records_choices() || !is_forward);
  // Ranks must fit in the fraction of a double.
  if (has_ranks && task.geometry.window_taps() >= std::int64_t{1} << 52) {
    fail("indices and gradients of max take windows of fewer than 2^52 taps, not {}",
         task.geometry.window_taps());
  }
  if (suits_argmax(task)) return prepare_through_argmax(task, threads);
  if (is_forward && !has_ranks) {
    if (const auto plan = as_reduction(task.geometry, task.request)) {
      return reduce::cpu::prepare(*plan, threads);
    }
  }
  const auto pass = std::make_shared<const Pass>(task, threads);
  const auto tensors = is_forward ? forward_tensors : backward_tensors;
  return {[pass, tensors](const KernelCall& call) { pass->run(tensors(call), call.scratch); },
          pass->name(), pass->scratch_bytes(), pass->held_bytes()};
}

/// Whether the layout is N, C, the spatial axes, and a block of channels that no tile cuts.
bool has_short_blocks(const Geometry& geometry) {
  const auto& [images, blocks, block, none] = geometry.channel_map.parts;
  return images.batch_step == 1 && blocks.channel_step == block.size && block.channel_step == 1 &&
         none.batch_step == 0 && block.size == geometry.inner && block.size <= channel_multiple;
}

Kernel prepare_zeroing_tails(Task task, const KernelSpec& spec) {
  const Geometry& geometry = task.geometry;
  if (!geometry.has_tail() || task.request == Request::null) {
    return prepare_task(task, spec.threads);
  }
  if (has_short_blocks(geometry) && !std::ranges::all_of(geometry.axes, &Axis::is_global)) {
    // Each tile does its own, while it is in the cache.
    task.tail_lanes = geometry.inner - geometry.channel_map.channels % geometry.inner;
    return prepare_task(task, spec.threads);
  }
  Kernel kernel = prepare_task(task, spec.threads);
  TensorType type = spec.outputs[0];
  type.layout = layout_of(spec.options<PoolOptions>().layout, Shape(type.shape, type.layout));
  kernel.run = [run = std::move(kernel.run),
                zero_tails = layout::cpu::tail_zeroer(type, spec.threads)](const KernelCall& call) {
    run(call);
    zero_tails(call.outputs[0]);
  };
  return kernel;
}

Task task_of(const KernelSpec& spec, Direction direction) {
  const TensorType& x = spec.inputs[direction == Direction::forward ? 0 : std::size_t{x_input}];
  return {make_geometry(spec.options<PoolOptions>(), x), direction, spec.requests[0]};
}

/// Finds the maxima again, into a workspace at the start of the scratch.
Kernel prepare_max_backward_from_input(const Task& task, const KernelSpec& spec) {
  Kernel kernel = prepare_zeroing_tails(task, spec);
  const Kernel search =
      prepare_task({.geometry = task.geometry, .request = Request::null, .writes_workspace = true},
                   spec.threads);
  const std::size_t workspace_bytes = round_up(task.geometry.workspace_bytes(), Backend::alignment);
  kernel.run = [=, find = search.run,
                from_workspace = std::move(kernel.run)](const KernelCall& call) {
    std::byte* const workspace = call.scratch;
    std::byte* const scratch = workspace + workspace_bytes;
    find({call.inputs.subspan(x_input, 1), std::array<void*, 3>{nullptr, nullptr, workspace},
          scratch});
    from_workspace({std::array<const void*, 3>{call.inputs[dy_input], nullptr, workspace},
                    call.outputs, scratch});
  };
  kernel.scratch_bytes = workspace_bytes + std::max(kernel.scratch_bytes, search.scratch_bytes);
  kernel.held_bytes += search.held_bytes;
  return kernel;
}

}  // namespace

Kernel prepare_forward(const KernelSpec& spec) {
  Task task = task_of(spec, Direction::forward);
  task.writes_indices = is_written(spec, indices_output);
  task.writes_workspace = is_written(spec, workspace_output);
  return prepare_zeroing_tails(task, spec);
}

Kernel prepare_backward(const KernelSpec& spec) {
  const Task task = task_of(spec, Direction::backward);
  if (task.geometry.type == PoolType::max) return prepare_max_backward_from_input(task, spec);
  return prepare_zeroing_tails(task, spec);
}

Kernel prepare_backward_from_workspace(const KernelSpec& spec) {
  return prepare_zeroing_tails(task_of(spec, Direction::backward), spec);
}

}  // namespace tarn::pooling::cpu
