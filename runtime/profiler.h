#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "runtime/plan.h"
#include "tarn/runtime/executor.h"

namespace tarn {

/// Adds up time by node and kernel variant, over all plans of an executor.
class Profiler {
 public:
  /// The entry that `record` adds this step's time to.
  std::size_t entry_for(const Step& step);

  void record(std::size_t entry, double seconds) {
    ++entries_[entry].calls;
    entries_[entry].total_seconds += seconds;
  }

  /// Those that have run since the last reset.
  std::vector<ProfileEntry> entries() const;
  void reset();

 private:
  std::vector<ProfileEntry> entries_;
  std::map<std::pair<const Node*, std::string>, std::size_t> positions_;
};

}  // namespace tarn
