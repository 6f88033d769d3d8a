#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/graph/symbol.h"

namespace tarn::test {

struct RandomNetwork {
  /// Of shape (batch, C, H, W), with `sizes` for a run.
  Symbol input;
  Dims sizes;
  std::vector<Symbol> outputs;
  /// The names of its blocks, for messages.
  std::string description;
};

/// Blocks of the kinds that real networks have, wired at random: some values have several readers,
/// and some are outputs as well.
RandomNetwork random_network(std::uint64_t seed);

}  // namespace tarn::test
