#pragma once

#include <string_view>

#include "core/fail.h"
#include "tarn/core/limits.h"

namespace tarn {

/// Comes before an allocation whose size the input decides. Linux would grant one that it cannot
/// back, and end the process later. A double cannot overflow on the way here.
inline void require_memory(double bytes, std::string_view what) {
  if (bytes > static_cast<double>(memory_limit())) {
    fail("out of memory: {} needs {:.0f} bytes, and the limit is {}", what, bytes, memory_limit());
  }
}

}  // namespace tarn
