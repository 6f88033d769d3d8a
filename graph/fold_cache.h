#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "tarn/graph/kernel.h"
#include "tarn/graph/variable.h"

namespace tarn {

/// Lets all plans of a model share its folded values. A value lives while some plan uses it.
class FoldCache {
 public:
  /// A value's number in the graph, and the mode that it was computed in.
  using Key = std::pair<std::size_t, Mode>;

  /// `version` is the newest of the Variables that the value is computed from.
  std::shared_ptr<Variable> find(const Key& key, std::uint64_t version) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end() || found->second.version != version) return nullptr;
    return found->second.value.lock();
  }

  void store(const Key& key, std::uint64_t version, const std::shared_ptr<Variable>& value) {
    const std::lock_guard lock(mutex_);
    entries_[key] = {version, value};
  }

 private:
  struct Entry {
    std::uint64_t version = 0;
    std::weak_ptr<Variable> value;
  };

  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace tarn
