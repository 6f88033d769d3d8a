#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/input_use.h"
#include "tarn/graph/symbol.h"

namespace tarn {

/// Reference counts on values. A node reads its inputs while anything reads one of its outputs.
class ReaderCounts {
 public:
  int of(const Symbol& value) const {
    const auto found = nodes_.find(&value.node());
    return found == nodes_.end() ? 0 : found->second.counts.data()[value.index()];
  }

  bool is_read(const Node& node) const {
    const auto found = nodes_.find(&node);
    return found != nodes_.end() && found->second.total > 0;
  }

  /// Adds readers to a value or, with a negative number, takes them away.
  void add(const Symbol& value, int readers) {
    pending_.emplace_back(value, readers);
    while (!pending_.empty()) {
      const auto [next, change] = std::move(pending_.back());
      pending_.pop_back();
      const bool was_read = is_read(next.node());
      adjust(next, change);
      if (was_read == is_read(next.node())) continue;
      for_each_kernel_input(next.node(), [&](const Symbol& input, auto...) {
        pending_.emplace_back(input, was_read ? -1 : 1);
      });
    }
  }

  /// Changes one count alone, for a reader that is counted at the node's inputs already.
  void adjust(const Symbol& value, int change) {
    Entry& entry = nodes_[&value.node()];
    entry.result = value;
    entry.counts.resize(value.node().outputs.size());
    entry.counts.data()[value.index()] += change;
    entry.total += change;
  }

 private:
  struct Entry {
    /// Keeps the node, and so its address, from being reused.
    Symbol result;
    std::vector<int> counts;
    int total = 0;
  };

  std::unordered_map<const Node*, Entry> nodes_;
  std::vector<std::pair<Symbol, int>> pending_;
};

}  // namespace tarn
