#pragma once

#include <cstdint>

namespace tarn {

/// `requested` if it is positive, and `default_threads()` if it is 0.
int resolve_threads(int requested);

/// `threads` if moving this many bytes outweighs waking them, and otherwise 1. There is no step in
/// between, because OpenMP rebuilds its team whenever the size changes.
int threads_for(std::int64_t bytes, int threads);

namespace detail {

using RangeFunction = void (*)(const void* body, std::int64_t begin, std::int64_t end, int worker);
void run_on_team(std::int64_t count, int threads, RangeFunction function, const void* body);

}  // namespace detail

/// Splits [0, count) into at most `threads` ranges and calls `body(begin, end, worker)` on each,
/// with `worker` below `threads`. The split varies, so no result may depend on it. `body` must not
/// throw.
template <class Body>
void parallel_for(std::int64_t count, int threads, const Body& body) {
  if (count <= 0) return;
  const detail::RangeFunction function = [](const void* erased, std::int64_t begin,
                                            std::int64_t end, int worker) {
    (*static_cast<const Body*>(erased))(begin, end, worker);
  };
  if (threads <= 1 || count == 1) return function(&body, 0, count, 0);
  detail::run_on_team(count, threads, function, &body);
}

}  // namespace tarn
