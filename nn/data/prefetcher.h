#pragma once

#include <condition_variable>
#include <cstdint>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "tarn/nn/data.h"

namespace tarn::nn {

/// Gives batches in order, while worker threads make the next few.
class Prefetcher {
 public:
  Prefetcher(Batches batches, std::int64_t first_step, int workers);
  /// Waits for the batches that are being made.
  ~Prefetcher();

  /// An undefined batch after the last. Throws what making the batch threw.
  Batch next();

 private:
  void work();
  void stop();

  const Batches batches_;
  const std::int64_t most_ahead_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_batch_;
  /// How many steps the caller has taken, and how many the workers have started on.
  std::int64_t taken_;
  std::int64_t started_;
  bool stopping_ = false;
  std::map<std::int64_t, std::future<Batch>> ready_;
  std::vector<std::thread> workers_;
};

}  // namespace tarn::nn
