#pragma once

// Gives a worker the elements to reduce, as accumulators in a row. Conversion, broadcasting and the
// functions of the fused reduce all happen here, in the first cache, so the folds know of none.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "ops/reduce/cpu/pass.h"

namespace tarn::reduce::cpu {

/// A part of a tile that is contiguous in every array, and that fits in a buffer.
struct Piece {
  Offsets offsets{};
  /// Along `Tiling::cut_axis()`.
  std::int64_t extent = 1;
};

class Source {
 public:
  Source(const Pass& pass, std::span<const void* const> inputs, std::byte* buffers)
      : pass_(pass), inputs_(inputs), buffers_(buffers) {}

  std::byte* buffer(int index) const { return buffers_ + index * pass_.buffer_bytes; }
  std::int64_t size_of(const Piece& piece) const { return piece.extent * pass_.tiling.group_size; }
  /// Where an element of an operand is.
  const void* address(Array operand, std::int64_t offset) const;

  /// The elements. If they have to be computed, that is into `to`, without any slack.
  const void* elements(const Piece& piece, void* to);
  /// For each element, what the `reference` buffer has for its result.
  const void* references(const Piece& piece);
  /// That buffer, to be overwritten.
  void* new_references() {
    held_[result] = {};
    return buffer(reference);
  }
  /// For each element, its position less that of the first.
  const void* positions(const Piece& piece);

 private:
  struct Held {
    std::int64_t offset = 0;
    std::int64_t extent = 0;
  };

  const void* operand(Array array, const Piece& piece);
  std::int64_t groups_in(Array array, const Piece& piece) const;
  /// Has `fill(to, count)` write the array's own elements, and repeats them. The next piece often
  /// needs the same, and then gets them for nothing.
  template <class Fill>
  const void* spread(Array array, const Piece& piece, std::int64_t offset, const Fill& fill);

  const Pass& pass_;
  std::span<const void* const> inputs_;
  std::byte* buffers_;
  std::array<Held, array_count> held_{};
};

}  // namespace tarn::reduce::cpu
