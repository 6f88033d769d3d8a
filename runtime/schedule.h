#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "graph/passes/binding.h"
#include "graph/passes/value_map.h"

namespace tarn {

/// Which nodes of a bound graph run, in what order, and how long each value must last.
class Schedule {
 public:
  /// The last read of a model's output.
  static constexpr std::size_t forever = std::numeric_limits<std::size_t>::max();

  Schedule(const BoundGraph& bound, Folder& folder);

  const Graph& graph() const { return values_.graph; }
  /// The first output of each node that has a kernel. Those that write state come last.
  const std::vector<Symbol>& order() const { return order_; }
  /// Whether a run gives the value: something needs it, and it is not folded.
  bool is_computed(const Symbol& value) const { return values_[value].is_computed; }
  /// The value whose memory this one is: itself, unless it is a view.
  const Symbol& source(const Symbol& value) const { return values_[value].source; }
  /// The position in `order()` of the last node that reads the value or a view of it.
  std::size_t last_read(const Symbol& value) const { return values_[source(value)].last_read; }

 private:
  struct Value {
    bool is_computed = false;
    /// Updates do not count.
    bool feeds_a_kernel = false;
    Symbol source;
    std::size_t last_read = 0;
  };

  bool must_run(const Symbol& result) const;
  void find_computed_values(const BoundGraph& bound, Folder& folder);
  void resolve_views();
  void order_nodes(const BoundGraph& bound);
  bool is_better_late(const Symbol& result) const;
  void find_last_reads(const BoundGraph& bound);

  ValueMap<Value> values_;
  std::vector<Symbol> order_;
};

}  // namespace tarn
