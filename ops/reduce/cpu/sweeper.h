#pragma once

// Goes once over the tiles of a unit of work, and folds them into its results.

#include <cstdint>

#include "ops/reduce/cpu/source.h"

namespace tarn::reduce::cpu {

/// One task, or one chunk of its tiles.
struct Unit {
  Unit(const Pass& pass, std::int64_t index);

  std::int64_t chunk = 0;
  std::int64_t first_tile = 0;
  std::int64_t last_tile;
  Offsets offsets{};
  std::int64_t groups = 1;
  std::int64_t results = 1;
};

struct Sweep {
  /// What becomes of each element before it is folded.
  enum class Step : std::uint8_t {
    none,
    scale,        ///< times `factor`
    shifted_exp,  ///< exp of its distance from the reference
    locate,       ///< its position if it is the reference, and otherwise one that cannot win
  };

  FoldKernel first_fold;
  FoldKernel later_fold = first_fold;
  Step step = Step::none;
  double factor = 1;
  /// If set, what the step gives stays here, one row after the other.
  std::byte* kept = nullptr;
};

class Sweeper {
 public:
  Sweeper(const Pass& pass, Source& source, const Unit& unit, const Sweep& sweep)
      : pass_(pass), source_(source), unit_(unit), sweep_(sweep) {}

  /// Writes the unit's results, and slack after them. Returns `to`.
  void* run(void* to);

 private:
  /// How many elements from here on can be folded where they are.
  std::int64_t room_in_place(const Offsets& offsets) const;
  const void* elements(const Piece& piece);
  /// Reduces the rows of some tiles, half by half for accuracy, with the buffers from `free` on.
  void add_tiles(std::int64_t first, std::int64_t last, void* to, int free);
  void add_tile(std::int64_t tile, void* to);
  /// Folds the reduced inner axes of a row.
  void fold_row(const void* row, FoldKernel fold, void* to) const;

  const Pass& pass_;
  Source& source_;
  const Unit& unit_;
  Sweep sweep_;
};

}  // namespace tarn::reduce::cpu
