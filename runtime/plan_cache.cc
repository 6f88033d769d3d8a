#include "runtime/plan_cache.h"

#include <algorithm>
#include <string_view>

namespace tarn {
namespace {

std::string_view bytes_of(const Tensor& value) {
  if (!value.defined()) return {};
  return {static_cast<const char*>(value.raw_data()), value.bytes()};
}

std::size_t hash_of(const PlanQuery& query) {
  std::size_t hash = 0;
  const auto mix = [&](std::size_t part) { hash = hash * 0x9E3779B97F4A7C15 + part; };
  for (const TensorType* type : query.types) {
    for (const std::int64_t size : type->shape) mix(static_cast<std::size_t>(size));
  }
  for (const Tensor& value : query.values) mix(std::hash<std::string_view>()(bytes_of(value)));
  return hash;
}

}  // namespace

bool PlanCache::Entry::matches(const PlanQuery& query) const {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (types[i] != *query.types[i] || bytes_of(values[i]) != bytes_of(query.values[i])) {
      return false;
    }
  }
  return true;
}

PlanCache::Position PlanCache::locate(const PlanQuery& query) {
  if (entries_.empty() || entries_.front().matches(query)) return entries_.begin();
  for (auto [found, end] = by_hash_.equal_range(hash_of(query)); found != end; ++found) {
    if (found->second->matches(query)) return found->second;
  }
  return entries_.end();
}

PlanRunner* PlanCache::find(const PlanQuery& query) {
  const Position entry = locate(query);
  if (entry == entries_.end() || entry->runner->is_stale()) return nullptr;
  entries_.splice(entries_.begin(), entries_, entry);
  return entry->runner.get();
}

PlanRunner& PlanCache::insert(const PlanQuery& query, std::unique_ptr<PlanRunner> runner) {
  if (const Position stale = locate(query); stale != entries_.end()) erase(stale);

  Entry entry{{}, query.values, std::move(runner), hash_of(query)};
  for (const TensorType* type : query.types) entry.types.push_back(*type);
  entry.bytes = sizeof(PlanRunner) + entry.runner->plan().held_bytes;
  for (const Tensor& value : entry.values) {
    entry.bytes += sizeof(TensorType) + bytes_of(value).size();
  }

  bytes_ += entry.bytes;
  arena_sizes_.insert(entry.runner->plan().arena_bytes);
  entries_.push_front(std::move(entry));
  by_hash_.emplace(entries_.front().hash, entries_.begin());
  while (bytes_ > capacity_bytes_ && entries_.size() > 1) erase(std::prev(entries_.end()));
  return *entries_.front().runner;
}

void PlanCache::forget_old_weights() {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry->runner->release_replaced_residents();
    if (const Position current = entry++; current->runner->is_stale()) erase(current);
  }
}

void PlanCache::erase(Position entry) {
  const auto [first, last] = by_hash_.equal_range(entry->hash);
  by_hash_.erase(std::find_if(first, last, [&](auto& item) { return item.second == entry; }));
  arena_sizes_.erase(arena_sizes_.find(entry->runner->plan().arena_bytes));
  bytes_ -= entry->bytes;
  entries_.erase(entry);
}

}  // namespace tarn
