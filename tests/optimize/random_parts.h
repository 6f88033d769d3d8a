#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tarn/ops/shape.h"
#include "tests/optimize/random_network.h"
#include "tests/support/tensors.h"

namespace tarn::test {

/// What the builders of random graphs draw. No call may draw in two of its arguments, because
/// compilers evaluate those in different orders. Lists in braces do have an order.
template <class Builder>
class RandomParts {
 protected:
  struct Block {
    const char* name;
    Symbol (Builder::*apply)(const Symbol&);
  };

  RandomParts(std::uint64_t seed, DType dtype) : random_(seed), dtype_(dtype) {}

  /// `count` of the blocks, one after the other, on an input of the shape `declared`.
  RandomNetwork chain(std::span<const Block> blocks, std::int64_t count, const Dims& sizes,
                      const Shape& declared) {
    RandomNetwork network{input("x", declared, dtype_), sizes, {}, {}};
    Symbol x = network.input;
    for (; count > 0; --count) {
      values_.push_back(x);
      const Block block = pick(random_, blocks);
      network.description += std::string(block.name) + " ";
      x = (static_cast<Builder*>(this)->*block.apply)(x.shape().rank() == 0 ? unsqueeze(x, {0})
                                                                            : x);
      if (one_in(10)) network.outputs.push_back(x);
    }
    network.outputs.push_back(x);
    return network;
  }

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
  /// What each block so far was given.
  std::vector<Symbol> values_;
};

}  // namespace tarn::test
