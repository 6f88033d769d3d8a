#include "nn/data/prefetcher.h"

#include <omp.h>

#include <utility>

namespace tarn::nn {

Prefetcher::Prefetcher(Batches batches, std::int64_t first_step, int workers)
    : batches_(std::move(batches)),
      most_ahead_(2 * std::int64_t{workers}),
      taken_(first_step),
      started_(first_step) {
  try {
    while (std::ssize(workers_) < workers) workers_.emplace_back([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

Prefetcher::~Prefetcher() { stop(); }

void Prefetcher::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  has_room_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

Batch Prefetcher::next() {
  if (taken_ >= batches_.steps()) return {};
  if (workers_.empty()) return batches_.at(taken_++);
  std::unique_lock lock(mutex_);
  has_batch_.wait(lock, [&] { return ready_.contains(taken_); });
  const auto entry = ready_.extract(taken_++);
  lock.unlock();
  has_room_.notify_one();
  return entry.mapped().get();
}

void Prefetcher::work() {
  // A team of threads for each worker would crowd out those that train.
  omp_set_num_threads(1);
  std::unique_lock lock(mutex_);
  while (true) {
    has_room_.wait(lock, [&] { return stopping_ || started_ - taken_ < most_ahead_; });
    if (stopping_ || started_ >= batches_.steps()) return;
    const std::int64_t step = started_++;
    lock.unlock();
    std::packaged_task<Batch()> make([&] { return batches_.at(step); });
    make();
    lock.lock();
    ready_[step] = make.get_future();
    has_batch_.notify_one();
  }
}

}  // namespace tarn::nn
