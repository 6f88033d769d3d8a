#pragma once

#include <cstddef>

#include "tarn/core/limits.h"

namespace tarn::test {

/// Sets the memory limit for as long as it lives.
class MemoryLimit {
 public:
  explicit MemoryLimit(std::size_t bytes) { set_memory_limit(bytes); }
  MemoryLimit(const MemoryLimit&) = delete;
  ~MemoryLimit() { set_memory_limit(before_); }

 private:
  std::size_t before_ = memory_limit();
};

}  // namespace tarn::test
