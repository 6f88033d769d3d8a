#include "runtime/plan_runner.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/fail.h"
#include "core/parallel.h"
#include "graph/launch.h"

namespace tarn {

PlanRunner::PlanRunner(Plan plan, const Queue& queue, Profiler* profiler)
    : plan_(std::move(plan)),
      queue_(queue),
      profiler_(profiler),
      residents_(plan_.residents.size()),
      calls_(plan_.steps.size()) {
  for (const Step& step : plan_.steps) {
    input_addresses_.resize(input_addresses_.size() + step.inputs.size());
    output_addresses_.resize(output_addresses_.size() + step.outputs.size());
  }
  if (profiler_ != nullptr) profile_entries_ = profiler_->entries_for(plan_);
  memory_.inputs.reserve(plan_.input_count);
  memory_.outputs.reserve(plan_.outputs.size());
  refresh_residents();
}

bool PlanRunner::is_stale() const {
  return std::ranges::any_of(plan_.folded_variables, [](const VariableVersion& folded) {
    return folded.variable->version() != folded.version;
  });
}

void PlanRunner::release_replaced_residents() {
  for (std::size_t i = 0; i < residents_.size(); ++i) {
    const Tensor& held = residents_[i].tensor;
    if (held.defined() && !plan_.residents[i].variable->overlaps(held)) residents_[i] = {};
  }
}

bool PlanRunner::run(const RunMemory& memory) {
  const bool any_moved = refresh_residents();
  if (any_moved || !is_resolved_ || memory != memory_) {
    memory_ = memory;
    resolve_addresses();
  } else if (!has_tried_to_record_) {
    // The same addresses twice in a row suggest a loop, which is worth a recording.
    has_tried_to_record_ = true;
    if (profiler_ == nullptr && calls_.size() > 1) {
      replay_ = queue_.backend.record(queue_.stream, [this](Stream stream) { launch(stream); });
    }
  }

  if (replay_) {
    replay_();
  } else {
    launch(queue_.stream);
  }

  for (std::size_t i = 0; i < residents_.size(); ++i) {
    const Resident& resident = plan_.residents[i];
    if (resident.is_written) resident.variable->mark_written(residents_[i].tensor);
  }
  if (plan_.status.block != Place::Block::none) {
    const auto* const status = static_cast<const Status*>(address_of(plan_.status));
    throw_if_failed(fetch_status(queue_.backend, status, queue_.stream));
  }
  return any_moved;
}

bool PlanRunner::refresh_residents() {
  bool any_moved = false;
  for (std::size_t i = 0; i < residents_.size(); ++i) {
    const Variable& variable = *plan_.residents[i].variable;
    const std::uint64_t version = variable.version();
    if (version == residents_[i].version) continue;
    Tensor current = variable.value(queue_.device);
    if (!residents_[i].tensor.defined() || residents_[i].tensor.raw_data() != current.raw_data()) {
      queue_.settle();
      any_moved = true;
    }
    residents_[i] = {std::move(current), version};
  }
  return any_moved;
}

void* PlanRunner::address_of(const Place& place) const {
  switch (place.block) {
    case Place::Block::arena: return memory_.arena + place.index;
    case Place::Block::input: return memory_.inputs[place.index];
    case Place::Block::output: return memory_.outputs[place.index];
    case Place::Block::resident: return residents_[place.index].tensor.raw_data();
    case Place::Block::none: break;
  }
  return nullptr;
}

void PlanRunner::resolve_addresses() {
  const auto address = [this](const Place& place) { return address_of(place); };
  const void** inputs = input_addresses_.data();
  void** outputs = output_addresses_.data();
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    const Step& step = plan_.steps[i];
    calls_[i] = {{inputs, step.inputs.size()},
                 {outputs, step.outputs.size()},
                 static_cast<std::byte*>(address(step.scratch)),
                 queue_.stream,
                 static_cast<Status*>(address(plan_.status)),
                 static_cast<std::int32_t>(i + 1)};
    inputs = std::ranges::transform(step.inputs, inputs, address).out;
    outputs = std::ranges::transform(step.outputs, outputs, address).out;
  }
  is_resolved_ = true;
  replay_ = nullptr;
  has_tried_to_record_ = false;
}

void PlanRunner::launch(Stream stream) {
  if (void* const status = address_of(plan_.status)) {
    queue_.backend.zero(status, sizeof(Status), stream);
  }
  launch_steps(0, plan_.first_update, stream);
  for (const OutputCopy& copy : plan_.copies) copy_output(copy, stream);
  launch_steps(plan_.first_update, calls_.size(), stream);
}

void PlanRunner::copy_output(const OutputCopy& copy, Stream stream) const {
  auto* const to = static_cast<std::byte*>(memory_.outputs[copy.output]);
  const auto* const from = static_cast<const std::byte*>(address_of(copy.from));
  const auto bytes = static_cast<std::int64_t>(plan_.outputs[copy.output].bytes());
  const int threads = queue_.device.is_cpu() ? threads_for(bytes, plan_.threads) : 1;
  parallel_for(bytes, threads, [&](std::int64_t begin, std::int64_t end, int) {
    queue_.backend.copy(to + begin, from + begin, static_cast<std::size_t>(end - begin), stream);
  });
}

void PlanRunner::launch_steps(std::size_t begin, std::size_t end, Stream stream) {
  using Clock = std::chrono::steady_clock;
  for (std::size_t i = begin; i < end; ++i) {
    const Kernel& kernel = plan_.steps[i].kernel;
    calls_[i].stream = stream;
    if (profiler_ == nullptr) {
      kernel.run(calls_[i]);
    } else {
      queue_.backend.synchronize(queue_.stream);
      const Clock::time_point start = Clock::now();
      kernel.run(calls_[i]);
      queue_.backend.synchronize(queue_.stream);
      profiler_->record(profile_entries_[i],
                        std::chrono::duration<double>(Clock::now() - start).count());
    }
    // The host can stop at once. On a GPU the rest is queued, and state writes check for
    // themselves.
    if (kernel.explain_failure && queue_.device.is_cpu()) throw_if_failed(*calls_[i].status);
  }
}

void PlanRunner::throw_if_failed(const Status& status) const {
  if (status.code == 0) return;
  const Step& step = plan_.steps.at(static_cast<std::size_t>(status.code - 1));
  fail("{}: {}", node_label(step.op->name(), step.name), step.kernel.explain_failure(status.value));
}

}  // namespace tarn
