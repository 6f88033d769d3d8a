#include "core/parallel.h"

#include <gmock/gmock.h>

#include <vector>

namespace tarn::test {
namespace {

TEST(ParallelFor, VisitsEveryIndexOnce) {
  for (const int threads : {1, 2, 5}) {
    for (const std::int64_t count : {0, 1, 3, 1001}) {
      std::vector<int> visits(static_cast<std::size_t>(count));
      parallel_for(count, threads, [&](std::int64_t begin, std::int64_t end, int worker) {
        EXPECT_LT(worker, threads);
        for (std::int64_t i = begin; i < end; ++i) ++visits.data()[i];
      });
      EXPECT_THAT(visits, testing::Each(1));
    }
  }
}

}  // namespace
}  // namespace tarn::test
