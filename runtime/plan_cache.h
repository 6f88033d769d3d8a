#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "runtime/plan_runner.h"
#include "tarn/core/tensor.h"

namespace tarn {

/// What selects a plan. It points into the caller's inputs, so a look-up copies nothing.
struct PlanQuery {
  std::vector<const TensorType*> types;
  /// A host tensor for each input whose values decide shapes; the others are undefined.
  std::vector<Tensor> values;
};

/// Plans by their inputs, dropping those used least recently beyond a number of bytes.
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// Null if there is no plan, or only a stale one.
  PlanRunner* find(const PlanQuery& query);
  /// Keeps the query's values, which must not change. Replaces a stale plan.
  PlanRunner& insert(const PlanQuery& query, std::unique_ptr<PlanRunner> runner);

  /// Drops stale plans, and has the others let go of replaced weights. Each would keep a copy
  /// alive.
  void forget_old_weights();

  std::size_t size() const { return entries_.size(); }
  /// The most that any cached plan needs.
  std::size_t arena_bytes() const { return arena_sizes_.empty() ? 0 : *arena_sizes_.rbegin(); }

 private:
  struct Entry {
    bool matches(const PlanQuery& query) const;

    std::vector<TensorType> types;
    std::vector<Tensor> values;
    std::unique_ptr<PlanRunner> runner;
    std::size_t hash = 0;
    std::size_t bytes = 0;
  };
  using Position = std::list<Entry>::iterator;

  Position locate(const PlanQuery& query);
  void erase(Position entry);

  std::size_t capacity_bytes_;
  std::size_t bytes_ = 0;
  /// The most recently used comes first.
  std::list<Entry> entries_;
  std::unordered_multimap<std::size_t, Position> by_hash_;
  std::multiset<std::size_t> arena_sizes_;
};

}  // namespace tarn
