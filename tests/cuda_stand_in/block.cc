// Runs the threads of a block one after another on one fiber. Only a thread that has to wait keeps
// its fiber, and the next starts on another.

#include "tests/cuda_stand_in/block.h"

#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <vector>

#include "tests/cuda_stand_in/fiber.h"

namespace stand_in {
namespace {

constexpr unsigned warp_size = 32;
constexpr unsigned most_threads = 1024;
/// What uninitialised memory holds: NaN in every floating-point type.
constexpr int poison_byte = 0xFF;

struct Thread {
  Fiber* fiber = nullptr;
  /// The lanes that it waits for, or 0.
  unsigned mask = 0;
  unsigned source = 0;
  unsigned offer = 0;
  unsigned reply = 0;
  dim3 index;
};

struct Warp {
  unsigned alive = 0;
  unsigned waiting = 0;
};

class Scheduler {
 public:
  void run_block(const std::function<void()>& body);
  void meet_block();
  unsigned meet_warp(unsigned mask, unsigned offer, unsigned source);
  unsigned lane() const { return running_ % warp_size; }

 private:
  [[noreturn]] static void serve();
  void run_next_thread();
  void make_running(unsigned thread);
  void give_way();
  Fiber& next_fiber();
  void release_block_if_complete();
  void release_warp_if_complete(unsigned warp, unsigned mask);

  const std::function<void()>* body_ = nullptr;
  std::array<Thread, most_threads> threads_;
  std::array<Warp, most_threads / warp_size> warps_;
  unsigned count_ = 0;
  unsigned started_ = 0;
  unsigned alive_ = 0;
  unsigned running_ = 0;
  /// Blocks take turns in running their threads first to last and last to first, so that a missing
  /// barrier shows whichever way the data flows.
  bool backwards_ = false;

  std::vector<unsigned> at_barrier_;

  std::deque<unsigned> ready_;

  Fiber host_;
  Fiber* current_ = nullptr;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
};

/// Never destroyed, because its fibers never end.
Scheduler& scheduler = *new Scheduler;

void Scheduler::run_block(const std::function<void()>& body) {
  body_ = &body;
  count_ = alive_ = blockDim.x * blockDim.y * blockDim.z;
  started_ = 0;
  backwards_ = !backwards_;
  for (unsigned first = 0; first < count_; first += warp_size) {
    warps_[first / warp_size].alive = count_ - first < warp_size ? ~(~0U << (count_ - first)) : ~0U;
  }
  host_ = Fiber();
  current_ = &host_;
  give_way();
}

void Scheduler::serve() {
  Scheduler& self = scheduler;
  self.current_->arrive();
  for (;;) {
    while (self.started_ < self.count_) self.run_next_thread();
    self.idle_.push_back(self.current_);
    self.give_way();
  }
}

void Scheduler::run_next_thread() {
  const unsigned number = backwards_ ? count_ - 1 - started_ : started_;
  ++started_;
  threads_[number].fiber = current_;
  const unsigned row = number / blockDim.x;
  threads_[number].index = {number % blockDim.x, row % blockDim.y, row / blockDim.y};
  make_running(number);
  (*body_)();

  // As on a GPU, nobody waits for a thread that has ended.
  --alive_;
  Warp& warp = warps_[number / warp_size];
  warp.alive &= ~(1U << lane());
  for (unsigned left = warp.waiting; left != 0; left &= left - 1) {
    const Thread& waiter = threads_[number - lane() + std::countr_zero(left)];
    release_warp_if_complete(number / warp_size, waiter.mask);
  }
  release_block_if_complete();
}

void Scheduler::make_running(unsigned thread) {
  running_ = thread;
  threadIdx = threads_[thread].index;
}

void Scheduler::give_way() {
  Fiber& from = *current_;
  current_ = &next_fiber();
  if (current_ != &from) from.switch_to(*current_);
}

Fiber& Scheduler::next_fiber() {
  if (!ready_.empty()) {
    make_running(ready_.front());
    ready_.pop_front();
    return *threads_[running_].fiber;
  }
  if (started_ == count_) {
    if (alive_ > 0) trap("a barrier or shuffle that some threads never reach");
    return host_;
  }
  if (idle_.empty()) return fibers_.emplace_back(serve);
  Fiber& fiber = *idle_.back();
  idle_.pop_back();
  return fiber;
}

void Scheduler::meet_block() {
  at_barrier_.push_back(running_);
  release_block_if_complete();
  give_way();
}

void Scheduler::release_block_if_complete() {
  if (at_barrier_.size() < alive_) return;
  ready_.insert(ready_.end(), at_barrier_.begin(), at_barrier_.end());
  at_barrier_.clear();
}

unsigned Scheduler::meet_warp(unsigned mask, unsigned offer, unsigned source) {
  if ((mask >> lane() & 1) == 0) trap("a shuffle whose mask leaves out the calling lane");
  Thread& self = threads_[running_];
  self.mask = mask;
  self.offer = offer;
  self.source = source % warp_size;
  warps_[running_ / warp_size].waiting |= 1U << lane();
  release_warp_if_complete(running_ / warp_size, mask);
  give_way();
  return self.reply;
}

void Scheduler::release_warp_if_complete(unsigned warp, unsigned mask) {
  const unsigned present = mask & warps_[warp].alive;
  if ((present & ~warps_[warp].waiting) != 0) return;
  Thread* const lanes = &threads_[warp * warp_size];
  for (unsigned left = present; left != 0; left &= left - 1) {
    if (lanes[std::countr_zero(left)].mask != mask) return;
  }
  for (unsigned left = present; left != 0; left &= left - 1) {
    Thread& thread = lanes[std::countr_zero(left)];
    const bool has_source = (present >> thread.source & 1) != 0;
    thread.reply = has_source ? lanes[thread.source].offer : ~0U;
    thread.mask = 0;
    ready_.push_back(warp * warp_size + std::countr_zero(left));
  }
  warps_[warp].waiting &= ~present;
}

}  // namespace

void trap(const char* what) {
  std::fprintf(stderr, "CUDA stand-in: %s, in thread (%u, %u, %u) of block (%u, %u, %u)\n", what,
               threadIdx.x, threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z);
  std::abort();
}

void meet_block() { scheduler.meet_block(); }

unsigned meet_warp(unsigned mask, unsigned offer, unsigned source) {
  return scheduler.meet_warp(mask, offer, source);
}

unsigned lane() { return scheduler.lane(); }

void run_grid(dim3 grid, dim3 block, std::size_t shared_bytes,
              const std::function<void()>& thread) {
  gridDim = grid;
  blockDim = block;
  // Exactly the size asked for, so that AddressSanitizer sees an overrun.
  std::vector<unsigned char> shared(shared_bytes);
  shared_memory = shared.data();
  for (unsigned z = 0; z < grid.z; ++z) {
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x) {
        blockIdx = {x, y, z};
        shared.assign(shared_bytes, poison_byte);
        scheduler.run_block(thread);
      }
    }
  }
}

}  // namespace stand_in
