#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/prefetch.h"

namespace tarn::pooling::cpu {

/// Prefetches the next tile, bit by bit, while the microkernels work on this one. They read a tile
/// across its rows, which memory serves far more slowly than one line after another.
class Lookahead {
 public:
  static constexpr std::size_t most_runs = 32;

  void add(const std::byte* start, std::int64_t bytes) {
    if (bytes == 0) return;
    const auto begin = reinterpret_cast<std::uintptr_t>(start);
    runs_[left_++] = {begin - begin % line_bytes, begin + bytes};
    bytes_ += bytes + line_bytes;
  }

  /// Spreads the runs over the work on this many results.
  void start(std::int64_t results) {
    bytes_per_result_ = ceil_div(bytes_, std::max<std::int64_t>(results, 1));
    constexpr std::int64_t burst_bytes = 40 * line_bytes;
    results_per_burst_ = ceil_div(burst_bytes, std::max<std::int64_t>(bytes_per_result_, 1));
  }

  /// How far to advance at once. The processor drops much of a longer burst.
  std::int64_t results_per_burst() const { return results_per_burst_; }
  bool is_active() const { return left_ > 0; }

  [[gnu::always_inline]] void advance(std::int64_t results) {
    if (left_ == 0) [[likely]] {
      return;
    }
    Run& run = runs_[left_ - 1];
    const std::uintptr_t stop =
        std::min<std::uintptr_t>(run.next + results * bytes_per_result_, run.end);
    std::uintptr_t line = run.next;
    do {
      prefetch_to_read(line);
      line += line_bytes;
    } while (line < stop);
    run.next = line;
    if (line >= run.end) --left_;
  }

 private:
  struct Run {
    std::uintptr_t next;
    std::uintptr_t end;
  };

  std::size_t left_ = 0;
  std::int64_t bytes_per_result_ = 0;
  std::int64_t results_per_burst_ = 0;
  std::int64_t bytes_ = 0;
  /// The last comes first.
  std::array<Run, most_runs> runs_;
};

}  // namespace tarn::pooling::cpu
