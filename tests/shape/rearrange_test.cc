#include "tarn/ops/rearrange.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tarn/core/axis_order.h"
#include "tarn/runtime/executor.h"
#include "tests/support/seeds.h"
#include "tests/support/targets.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

TARN_SUITE_ON_EVERY_TARGET(Rearrange);

TEST_P(Rearrange, Transposes) {
  for (const std::uint64_t seed : seeds(100)) {
    Random random(seed);
    Dims shape;
    const int rank = static_cast<int>(draw(random, 0, 5));
    for (int i = 0; i < rank; ++i) shape.push_back(draw(random, 1, rank < 4 ? 40 : 8));
    Dims axes = AxisOrder::plain(rank).axes();
    std::ranges::shuffle(axes, random);
    const Tensor x = random_tensor(random, {shape, pick(random, all_dtypes)}, 0, 100);
    const Symbol in = input("x", shape, x.dtype());
    const auto y = Executor(Model({in}, {transpose(in, axes)}), {.device = device()}).run(x)[0];
    const auto from = x.to_doubles();
    const auto to = y.to_doubles();
    for (std::int64_t i = 0; i < y.size(); ++i) {
      std::int64_t rest = i;
      std::int64_t source = 0;
      for (int axis = rank - 1; axis >= 0; rest /= y.shape()[axis--]) {
        source += rest % y.shape()[axis] * shape.slice(int(axes[axis]) + 1, rank).product();
      }
      ASSERT_EQ(to[i], from[source]) << seed;
    }
  }
}

}  // namespace
}  // namespace tarn::test
