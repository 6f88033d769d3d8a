#include "runtime/profiler.h"

namespace tarn {

std::size_t Profiler::entry_for(const Step& step) {
  const auto [found, is_new] =
      positions_.try_emplace({step.node, step.kernel.name}, entries_.size());
  if (is_new) entries_.push_back({step.node->name, step.node->op->name(), step.kernel.name});
  return found->second;
}

std::vector<ProfileEntry> Profiler::entries() const {
  std::vector<ProfileEntry> used = entries_;
  std::erase_if(used, [](const ProfileEntry& entry) { return entry.calls == 0; });
  return used;
}

void Profiler::reset() {
  for (ProfileEntry& entry : entries_) {
    entry.calls = 0;
    entry.total_seconds = 0;
  }
}

}  // namespace tarn
