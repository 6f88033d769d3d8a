#include "runtime/profiler.h"

namespace tarn {

std::vector<std::size_t> Profiler::entries_for(const Plan& plan) {
  std::vector<std::size_t> found;
  std::map<Description, std::size_t> seen;
  for (const Step& step : plan.steps) {
    const Description description{step.name, step.op->name(), step.kernel.name};
    std::vector<std::size_t>& alike = positions_[description];
    const std::size_t turn = seen[description]++;
    if (turn == alike.size()) {
      alike.push_back(entries_.size());
      entries_.push_back({step.name, step.op->name(), step.kernel.name});
    }
    found.push_back(alike[turn]);
  }
  return found;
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
