#pragma once

#include <cstdint>

#include "ops/layout/box.h"

namespace tarn::layout::cpu {

struct TileMover {
  /// Does the tiles from `begin` up to `end`.
  void (*move)(const Box& box, const std::uint8_t* from, std::uint8_t* to, std::int64_t begin,
               std::int64_t end);
  /// The Highway target that it was compiled for.
  std::int64_t target;
};

/// For the active instruction set.
TileMover tile_mover();

}  // namespace tarn::layout::cpu
