#include "runtime/arena_planner.h"

#include <algorithm>
#include <functional>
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

std::size_t aligned_size(const Lifetime& buffer) {
  return round_up(buffer.bytes, Backend::alignment);
}

/// The positions of the buffers, sorted by one of their members.
template <class Compare = std::less<>>
std::vector<std::size_t> ordered_by(std::span<const Lifetime> lifetimes,
                                    std::size_t Lifetime::* member, Compare compare = {}) {
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, compare, [&](std::size_t i) { return lifetimes[i].*member; });
  return order;
}

/// Gives each buffer, the largest first, the lowest offset that is free for all of its life. It
/// leaves fewer gaps, but takes quadratic time.
ArenaLayout place_by_size(std::span<const Lifetime> lifetimes) {
  ArenaLayout layout{std::vector<std::size_t>(lifetimes.size()), 0};
  const auto offset_of = [&](std::size_t i) { return layout.offsets[i]; };
  std::vector<std::size_t> placed;
  for (const std::size_t next : ordered_by(lifetimes, &Lifetime::bytes, std::greater())) {
    const Lifetime& buffer = lifetimes[next];
    std::size_t& offset = layout.offsets[next];
    for (const std::size_t i : placed) {
      const Lifetime& other = lifetimes[i];
      if (other.last_step < buffer.first_step || buffer.last_step < other.first_step) continue;
      if (offset + aligned_size(buffer) <= offset_of(i)) break;
      offset = std::max(offset, offset_of(i) + aligned_size(other));
    }
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), next);
    layout.bytes = std::max(layout.bytes, offset + aligned_size(buffer));
  }
  return layout;
}

/// As an allocator would during a run.
ArenaLayout place_in_turn(std::span<const Lifetime> lifetimes) {
  const auto size = [&](std::size_t i) { return aligned_size(lifetimes[i]); };

  Gaps gaps;
  std::vector<std::size_t> offsets(lifetimes.size());
  const std::vector<std::size_t> deaths = ordered_by(lifetimes, &Lifetime::last_step);
  auto dead = deaths.begin();
  for (const std::size_t born : ordered_by(lifetimes, &Lifetime::first_step)) {
    for (; lifetimes[*dead].last_step < lifetimes[born].first_step; ++dead) {
      if (size(*dead) > 0) gaps.give_back(offsets[*dead], size(*dead));
    }
    if (size(born) > 0) offsets[born] = gaps.take(size(born));
  }
  return {std::move(offsets), gaps.peak()};
}

}  // namespace

ArenaLayout plan_arena(std::span<const Lifetime> lifetimes) {
  // These bounds keep the second try to milliseconds, and its sums from overflowing.
  constexpr std::size_t most_buffers = 2048;
  ArenaLayout in_turn = place_in_turn(lifetimes);
  if (lifetimes.size() > most_buffers ||
      in_turn.bytes > std::numeric_limits<std::size_t>::max() / most_buffers)
    return in_turn;
  ArenaLayout by_size = place_by_size(lifetimes);
  return by_size.bytes < in_turn.bytes ? by_size : in_turn;
}

}  // namespace tarn
