#pragma once

#include <cstdint>
#include <string>

#include "tarn/graph/symbol.h"
#include "tests/support/tensors.h"

namespace tarn::test {

/// What the builders of random graphs draw.
class RandomParts {
 protected:
  RandomParts(std::uint64_t seed, DType dtype) : random_(seed), dtype_(dtype) {}

  std::int64_t between(std::int64_t least, std::int64_t most) { return draw(random_, least, most); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::int64_t one_of(std::initializer_list<std::int64_t> choices) {
    return pick(random_, choices);
  }

  Symbol weights(const Dims& shape, double least = -1, double most = 1) {
    return parameter("w" + std::to_string(++variable_count_),
                     random_tensor(random_, {shape, dtype_}, least, most));
  }

  Random random_;
  DType dtype_;
  int variable_count_ = 0;
};

}  // namespace tarn::test
