#pragma once

#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn {

/// The nodes that some Symbols depend on, each after its inputs, with their values numbered.
class Graph {
 public:
  explicit Graph(const std::vector<Symbol>& roots);

  /// The first output of each node.
  std::span<const Symbol> nodes() const { return nodes_; }
  bool contains(const Symbol& value) const { return first_value_.contains(&value.node()); }

  std::size_t value_count() const { return value_count_; }
  /// A number below `value_count()`. A node's outputs have consecutive numbers.
  std::size_t id(const Symbol& value) const {
    return first_value_.at(&value.node()) + static_cast<std::size_t>(value.index());
  }

 private:
  std::vector<Symbol> nodes_;
  std::unordered_map<const Node*, std::size_t> first_value_;
  std::size_t value_count_ = 0;
};

}  // namespace tarn
