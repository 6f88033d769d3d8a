#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::test {

struct RandomNetwork {
  /// A run gives it `sizes`.
  Symbol input;
  Dims sizes;
  std::vector<Symbol> outputs;
  /// The names of its blocks, for messages.
  std::string description;
};

/// Blocks of the kinds that real networks have, wired at random: some values have several readers,
/// and some are outputs as well. The element type changes only how its weights are rounded.
RandomNetwork random_network(std::uint64_t seed, DType dtype);

/// Products, reductions, views and element-wise functions on any rank, with operands that
/// broadcast.
RandomNetwork random_expression(std::uint64_t seed, DType dtype);

}  // namespace tarn::test
