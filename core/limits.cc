#include "tarn/core/limits.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <fstream>

namespace tarn {
namespace {

std::size_t most_obtainable_bytes() {
  struct sysinfo machine{};
  sysinfo(&machine);
  const std::size_t swap = machine.totalswap * machine.mem_unit;
  std::size_t memory = machine.totalram * machine.mem_unit;
  // A container sees its own control group at the root, under one of these two names.
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::size_t share = 0; std::ifstream(path) >> share) memory = std::min(memory, share);
  }
  std::size_t bytes = memory + swap;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur);
    }
  }
  return bytes;
}

std::atomic<std::size_t>& limit_in_force() {
  static std::atomic<std::size_t> bytes = most_obtainable_bytes();
  return bytes;
}

}  // namespace

std::size_t memory_limit() { return limit_in_force().load(std::memory_order_relaxed); }

void set_memory_limit(std::size_t bytes) { limit_in_force() = bytes; }

}  // namespace tarn
