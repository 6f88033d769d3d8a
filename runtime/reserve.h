#pragma once

#include <cstddef>

#include "graph/launch.h"
#include "runtime/queue.h"

namespace tarn {

/// Device memory that grows to what is asked of it.
class Reserve {
 public:
  void* at_least(std::size_t bytes, const Queue& queue) {
    if (!memory_.defined() || memory_.bytes() < bytes) {
      release(queue);
      memory_ = bytes_on(queue.device, bytes);
      queue.settle();
    }
    return memory_.raw_data();
  }

  void release_if_above(std::size_t bytes, const Queue& queue) {
    if (memory_.defined() && memory_.bytes() > bytes) release(queue);
  }

 private:
  void release(const Queue& queue) {
    queue.settle();
    memory_ = {};
  }

  Tensor memory_;
};

}  // namespace tarn
