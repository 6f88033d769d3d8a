#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "runtime/plan.h"
#include "tarn/runtime/executor.h"

namespace tarn {

/// Adds up time by node and kernel variant, over all plans of an executor.
class Profiler {
 public:
  /// For each step, the entry that `record` adds its time to.
  std::vector<std::size_t> entries_for(const Plan& plan);

  void record(std::size_t entry, double seconds) {
    ++entries_[entry].calls;
    entries_[entry].total_seconds += seconds;
  }

  /// Those that have run since the last reset.
  std::vector<ProfileEntry> entries() const;
  void reset();

 private:
  /// The names of a node, its operator and its kernel. Nodes need no names, so several may share
  /// it.
  using Description = std::array<std::string, 3>;

  std::vector<ProfileEntry> entries_;
  std::map<Description, std::vector<std::size_t>> positions_;
};

}  // namespace tarn
