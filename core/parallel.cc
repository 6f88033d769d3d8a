#include "core/parallel.h"

#include <omp.h>

#include <algorithm>

#include "core/fail.h"
#include "tarn/core/cpu.h"

namespace tarn {

int default_threads() { return omp_get_max_threads(); }

int resolve_threads(int requested) {
  // OpenMP aborts if it cannot start a thread.
  static const int most_threads = std::max(64, 4 * omp_get_num_procs());
  if (requested < 0 || requested > most_threads) {
    fail("threads must be from 0 to {}, but is {}", most_threads, requested);
  }
  return requested == 0 ? default_threads() : requested;
}

int threads_for(std::int64_t bytes, int threads) {
  constexpr std::int64_t fewest_shared_bytes = std::int64_t{128} << 10;
  return bytes < fewest_shared_bytes ? 1 : threads;
}

void detail::run_on_team(std::int64_t count, int threads, RangeFunction function,
                         const void* body) {
#pragma omp parallel num_threads(threads)
  {
    // Inside the caller's own parallel region, the team is smaller than what was asked for.
    const std::int64_t team = omp_get_num_threads();
    const int worker = omp_get_thread_num();
    const std::int64_t share = count / team;
    const std::int64_t left_over = count % team;
    const std::int64_t begin = worker * share + std::min<std::int64_t>(worker, left_over);
    const std::int64_t end = begin + share + (worker < left_over ? 1 : 0);
    if (begin < end) function(body, begin, end, worker);
  }
}

}  // namespace tarn
