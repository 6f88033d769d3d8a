#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace tarn::pooling::cpu {

/// Decides, tile by tile, whether to prefetch the next one. That halves the time for tensors that
/// come from memory, and adds a third for those in the cache, and only a clock can tell which they
/// are. So each round of tiles starts with a few of each way. No result depends on it.
class LookaheadTrial {
 public:
  /// Call it before each tile, with the number of its results.
  bool looks_ahead(std::int64_t results) {
    const std::int64_t place = tiles_++ % round;
    if (place > 2 * tiles_each) return with_ < without_;
    const Clock::time_point now = Clock::now();
    const double last_cost = static_cast<double>((now - start_).count()) / results_;
    start_ = now;
    results_ = static_cast<double>(results + 1);
    // The first tile of each way was prefetched, or not, by the other.
    if (place == 0) without_ = with_ = std::numeric_limits<double>::infinity();
    if (place > 1 && place <= tiles_each) without_ = std::min(without_, last_cost);
    if (place > tiles_each + 1) with_ = std::min(with_, last_cost);
    return place == 2 * tiles_each ? with_ < without_ : place >= tiles_each;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::int64_t tiles_each = 3;
  static constexpr std::int64_t round = 128;

  std::int64_t tiles_ = 0;
  Clock::time_point start_;
  double results_ = 1;
  /// The least time for a result, in this round.
  double without_ = 0;
  double with_ = 0;
};

}  // namespace tarn::pooling::cpu
