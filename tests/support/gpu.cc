#include "tests/support/gpu.h"

#include <cstdlib>

#include "tarn/core/backend.h"
#include "tarn/core/error.h"

namespace tarn::test {

bool is_stand_in(Device device) { return TARN_USES_STAND_IN && !device.is_cpu(); }

void skip_without_gpu() {
  try {
    Backend::of(Device::cuda());
  } catch (const Error& error) {
    // Where a GPU is expected, a broken set-up must not pass as a skip.
    if (std::getenv("TARN_REQUIRE_GPU") != nullptr || TARN_USES_STAND_IN) throw;
    GTEST_SKIP() << error.what();
  }
}

}  // namespace tarn::test
