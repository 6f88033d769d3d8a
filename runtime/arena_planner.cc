#include "runtime/arena_planner.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "tarn/core/backend.h"

namespace tarn {
namespace {

/// A best-fit allocator of offsets.
class Gaps {
 public:
  std::size_t take(std::size_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      if (bytes > std::numeric_limits<std::int64_t>::max() - end_) {
        fail("the model's intermediate values need more memory than can be addressed");
      }
      peak_ = std::max(peak_, end_ + bytes);
      return std::exchange(end_, end_ + bytes);
    }
    const auto [size, offset] = *fit;
    erase(offset, size);
    if (size > bytes) insert(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(std::size_t offset, std::size_t bytes) {
    if (const auto after = by_offset_.find(offset + bytes); after != by_offset_.end()) {
      bytes += after->second;
      erase(after->first, after->second);
    }
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      const auto [before, size] = *std::prev(after);
      if (before + size == offset) {
        erase(before, size);
        offset = before;
        bytes += size;
      }
    }
    if (offset + bytes == end_) {
      end_ = offset;
    } else {
      insert(offset, bytes);
    }
  }

  std::size_t peak() const { return peak_; }

 private:
  void insert(std::size_t offset, std::size_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  void erase(std::size_t offset, std::size_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  std::map<std::size_t, std::size_t> by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> by_size_;
  std::size_t end_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace

ArenaLayout plan_arena(std::span<const Lifetime> lifetimes) {
  const auto ordered_by = [&](std::size_t Lifetime::* step) {
    std::vector<std::size_t> order(lifetimes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return lifetimes[i].*step; });
    return order;
  };
  const auto size = [&](std::size_t i) { return round_up(lifetimes[i].bytes, Backend::alignment); };

  Gaps gaps;
  std::vector<std::size_t> offsets(lifetimes.size());
  const std::vector<std::size_t> deaths = ordered_by(&Lifetime::last_step);
  auto dead = deaths.begin();
  for (const std::size_t born : ordered_by(&Lifetime::first_step)) {
    for (; lifetimes[*dead].last_step < lifetimes[born].first_step; ++dead) {
      if (size(*dead) > 0) gaps.give_back(offsets[*dead], size(*dead));
    }
    if (size(born) > 0) offsets[born] = gaps.take(size(born));
  }
  return {std::move(offsets), gaps.peak()};
}

}  // namespace tarn
