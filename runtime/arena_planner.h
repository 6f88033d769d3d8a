#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tarn {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  std::size_t bytes = 0;
  std::size_t first_step = 0;
  std::size_t last_step = 0;
};

struct ArenaLayout {
  /// One for each lifetime, aligned to Backend::alignment.
  std::vector<std::size_t> offsets;
  std::size_t bytes = 0;
};

/// Places buffers in one block, so that only those whose lifetimes are apart share bytes.
ArenaLayout plan_arena(std::span<const Lifetime> lifetimes);

}  // namespace tarn
