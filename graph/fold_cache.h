#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "graph/recipe.h"
#include "tarn/graph/variable.h"

namespace tarn {

/// Lets all plans of a model share its folded values. A value lives while some plan uses it.
class FoldCache {
 public:
  std::shared_ptr<Variable> find(const Recipe& recipe) const {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(recipe);
    return found == entries_.end() ? nullptr : found->second.lock();
  }

  /// Gives the value to use, which is another thread's if that came first.
  std::shared_ptr<Variable> store(const Recipe& recipe, std::shared_ptr<Variable> value) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= next_sweep_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = std::max(first_sweep, 2 * entries_.size());
    }
    std::weak_ptr<Variable>& entry = entries_[recipe];
    if (auto earlier = entry.lock()) return earlier;
    entry = value;
    return value;
  }

 private:
  static constexpr std::size_t first_sweep = 256;

  mutable std::mutex mutex_;
  std::map<Recipe, std::weak_ptr<Variable>> entries_;
  std::size_t next_sweep_ = first_sweep;
};

}  // namespace tarn
