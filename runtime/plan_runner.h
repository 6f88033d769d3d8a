#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/plan.h"
#include "runtime/profiler.h"
#include "runtime/queue.h"

namespace tarn {

/// The addresses, on the device, that one run works on.
struct RunMemory {
  std::byte* arena = nullptr;
  std::vector<void*> inputs;
  std::vector<void*> outputs;

  bool operator==(const RunMemory&) const = default;
};

/// Runs one Plan, again and again, without allocating.
class PlanRunner {
 public:
  /// `profiler` may be null.
  PlanRunner(Plan plan, const Queue& queue, Profiler* profiler);

  const Plan& plan() const { return plan_; }
  /// Whether a Variable that was folded into the plan has changed since.
  bool is_stale() const;
  /// Lets go of the values that Variables no longer have.
  void release_replaced_residents();

  /// Queues the work. If a kernel can meet bad data, it also waits, and throws if one did.
  /// Gives whether it found a Variable's value replaced.
  bool run(const RunMemory& memory);

 private:
  struct ResidentCopy {
    Tensor tensor;
    std::uint64_t version = 0;
  };

  /// Gives whether any has moved.
  bool refresh_residents();
  void* address_of(const Place& place) const;
  void resolve_addresses();
  void launch(Stream stream);
  void launch_steps(std::size_t begin, std::size_t end, Stream stream);
  void copy_output(const OutputCopy& copy, Stream stream) const;
  void throw_if_failed(const Status& status) const;

  Plan plan_;
  const Queue& queue_;
  Profiler* profiler_;
  std::vector<std::size_t> profile_entries_;
  std::vector<ResidentCopy> residents_;

  /// What `calls_` and `replay_` point into.
  RunMemory memory_;
  bool is_resolved_ = false;
  std::vector<const void*> input_addresses_;
  std::vector<void*> output_addresses_;
  std::vector<KernelCall> calls_;
  std::function<void()> replay_;
  bool has_tried_to_record_ = false;
};

}  // namespace tarn
