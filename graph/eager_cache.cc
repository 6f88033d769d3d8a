#include "graph/eager_cache.h"

#include <algorithm>

#include "tarn/core/cpu.h"

namespace tarn {

EagerCache& EagerCache::of_this_thread() {
  thread_local EagerCache cache;
  return cache;
}

std::shared_ptr<const EagerCache::Entry> EagerCache::find(const Op& op,
                                                          const Attributes& attributes,
                                                          std::span<const Tensor> inputs,
                                                          std::size_t output_count) const {
  const auto is_like = [](const TensorType& type, const Tensor& tensor) {
    return tensor.type() == type && tensor.device().is_cpu();
  };
  const auto found = std::ranges::find_if(slots_, [&](const Slot& slot) {
    return slot.op == op.id() && slot.entry->outputs.size() == output_count &&
           std::ranges::equal(slot.inputs, inputs, is_like) &&
           op.known_equal(slot.attributes, attributes) && slot.threads == default_threads() &&
           slot.instruction_set == active_instruction_set();
  });
  return found == slots_.end() ? nullptr : found->entry;
}

void EagerCache::store(const Op& op, const KernelSpec& spec, std::shared_ptr<const Entry> entry) {
  constexpr std::size_t capacity = 32;
  constexpr std::size_t largest_kernel = std::size_t{128} << 10;
  // Options may hold a blocked layout, and comparing those overlooks their logical sizes.
  const bool has_blocked_output = std::ranges::any_of(
      spec.outputs, [](const TensorType& type) { return type.layout.is_blocked(); });
  if (!spec.device.is_cpu() || std::ranges::any_of(spec.values, &Tensor::defined) ||
      !op.known_equal(spec.attributes, spec.attributes) || has_blocked_output ||
      entry->kernel.held_bytes > largest_kernel) {
    return;
  }
  Slot& slot = slots_.size() < capacity ? slots_.emplace_back() : slots_[oldest_++ % capacity];
  slot = {op.id(),      spec.attributes,          {spec.inputs.begin(), spec.inputs.end()},
          spec.threads, active_instruction_set(), std::move(entry)};
}

}  // namespace tarn
