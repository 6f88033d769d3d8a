#pragma once

#include <gmock/gmock.h>

#include "tarn/core/error.h"

namespace tarn::test {

/// Matches a callable that throws an Error whose message has all of the given parts:
/// `EXPECT_THAT([&] { pool(x, {}); }, FailsWith("Pooling", "kernel"));`
template <class... Parts>
auto FailsWith(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace tarn::test
