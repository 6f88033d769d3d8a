#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "tarn/graph/graph.h"

namespace tarn {

/// What a pass has made of each value of a graph so far.
template <class T>
class ValueMap {
 public:
  explicit ValueMap(const std::vector<Symbol>& roots)
      : graph(roots), entries_(graph.value_count()) {}

  T& operator[](const Symbol& value) { return entries_[graph.id(value)]; }
  const T& operator[](const Symbol& value) const { return entries_[graph.id(value)]; }

  std::vector<T> operator[](const std::vector<Symbol>& values) const {
    std::vector<T> found;
    found.reserve(values.size());
    for (const Symbol& value : values) found.push_back((*this)[value]);
    return found;
  }

  /// Sets the entries of the first outputs of `result`'s node.
  void set_outputs(const Symbol& result, std::vector<T> entries) {
    std::ranges::move(entries, &(*this)[result]);
  }

  const Graph graph;

 private:
  std::vector<T> entries_;
};

}  // namespace tarn
