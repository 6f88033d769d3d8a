#include "ops/layout/cpu/tiles.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "ops/layout/cpu/cells.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/layout/cpu/tiles.cc"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

#include "core/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::layout::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Byte = std::uint8_t;

/// A tile's cells.
struct Cells {
  const Byte* from;
  Byte* to;
  std::size_t bytes;
  Extent across;
  Extent down;
  Extent deep;
};

/// Calls `visit(to, from)` for the first cell of each line along `across`.
template <class Visit>
HWY_INLINE void for_each_line(const Cells cells, const Visit visit) {
  for (std::int64_t layer = 0; layer < cells.deep.size; ++layer) {
    const Byte* const from = cells.from + layer * cells.deep.from_stride;
    Byte* const to = cells.to + layer * cells.deep.to_stride;
    for (std::int64_t row = 0; row < cells.down.size; ++row) {
      visit(to + row * cells.down.to_stride, from + row * cells.down.from_stride);
    }
  }
}

template <class Visit>
HWY_INLINE void for_each_cell(const Cells& cells, const Visit visit) {
  for_each_line(cells, [visit, across = cells.across](Byte* to, const Byte* from) HWY_ATTR {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < across.size; ++i) {
      visit(to + i * across.to_stride, from + i * across.from_stride);
    }
  });
}

/// A short loop costs more than its moves, so a longer one over nearby cells goes inside.
Cells with_long_lines(Cells cells) {
  constexpr std::int64_t short_line = 8;
  constexpr std::int64_t near_bytes = 128;
  for (Extent* const axis : {&cells.down, &cells.deep}) {
    const bool is_near = std::max(std::abs(axis->from_stride), axis->to_stride) <= near_bytes;
    if (cells.across.size < short_line && axis->size > cells.across.size && is_near) {
      std::swap(cells.across, *axis);
    }
  }
  return cells;
}

void copy_cells(const Cells& given) {
  const Cells cells = with_long_lines(given);
  with_cell_copier(cells.bytes, [&](const auto copy) HWY_ATTR { for_each_cell(cells, copy); });
}

/// What a fill writes: its element, many times over.
struct Pattern {
  static constexpr std::size_t size = 128;

  Pattern(const Byte* element, std::size_t element_bytes) {
    std::array<Byte, 8> word{};
    for (std::size_t i = 0; element != nullptr && i < word.size(); ++i) {
      word[i] = element[i & (element_bytes - 1)];
    }
    for (std::size_t at = 0; at < size; at += word.size()) std::memcpy(bytes + at, &word, 8);
  }

  Byte bytes[size];
};

/// Their source is a Pattern.
void fill_cells(const Cells& cells) {
  if (cells.bytes < Pattern::size) return copy_cells(cells);
  const hn::CappedTag<Byte, Pattern::size> d;
  const auto pattern = hn::LoadU(d, cells.from);
  const std::size_t last = cells.bytes - hn::Lanes(d);
  for_each_cell(cells, [&, last](Byte* to, const Byte*) HWY_ATTR {
    for (std::size_t at = 0; at < last; at += hn::Lanes(d)) hn::StoreU(pattern, d, to + at);
    hn::StoreU(pattern, d, to + last);
  });
}

/// For lines that are dense on both sides, and backward in the source.
template <std::size_t Size>
void reverse(const Cells& cells) {
  using Word = hwy::UnsignedFromSize<Size>;
  const hn::CappedTag<Word, 32 / Size> d;
  const hn::Repartition<Byte, decltype(d)> bytes;
  const auto step = static_cast<std::int64_t>(hn::Lanes(bytes));
  const std::int64_t last = cells.across.size * static_cast<std::int64_t>(Size) - step;
  if (last < 0) return copy_cells(cells);
  for_each_line(cells, [=](Byte* to, const Byte* from) HWY_ATTR {
    const Byte* const lowest = from + Size - step - last;
    for (std::int64_t next = 0; next < last + step; next += step) {
      const std::int64_t at = std::min(next, last);
      const auto words = hn::BitCast(d, hn::LoadU(bytes, lowest + at));
      hn::StoreU(hn::BitCast(bytes, hn::Reverse(d, words)), bytes, to + last - at);
    }
  });
}

template <std::size_t Size>
void transpose(const Cells& cells) {
  for (std::int64_t layer = 0; layer < cells.deep.size; ++layer) {
    simd::HWY_NAMESPACE::Transposition<Size>{cells.from + layer * cells.deep.from_stride,
                                             cells.across.from_stride,
                                             cells.to + layer * cells.deep.to_stride,
                                             cells.down.to_stride,
                                             cells.across.size,
                                             cells.down.size}
        .run();
  }
}

/// Whether the box is of matrices that are large enough to be transposed in registers. A side of
/// less than a block of 16 bytes must have no gaps between its lines.
bool has_vector_matrices(const Box& box) {
  const std::int64_t row_bytes = box.axes[across].size * box.axes[cell].size;
  const std::int64_t column_bytes = box.axes[down].size * box.axes[cell].size;
  if (!box.is_transpose()) return false;
  if (row_bytes < 16) return column_bytes >= 32 && box.axes[down].to_stride == row_bytes;
  if (column_bytes < 16) return row_bytes >= 32 && box.axes[across].from_stride == column_bytes;
  return true;
}

using TileFunction = void (*)(const Cells&);

TileFunction tile_function(const Box& box) {
  if (box.route.is_fill) return fill_cells;
  const std::int64_t bytes = box.axes[cell].size;
  if (box.axes[across].from_stride == -bytes && box.axes[across].to_stride == bytes) {
    switch (bytes) {
      case 2: return reverse<2>;
      case 4: return reverse<4>;
      case 8: return reverse<8>;
      default: break;
    }
  }
  switch (has_vector_matrices(box) ? bytes : 0) {
    case 1: return transpose<1>;
    case 2: return transpose<2>;
    case 4: return transpose<4>;
    case 8: return transpose<8>;
    default: return copy_cells;
  }
}

void move_tiles(const Box& box, const Byte* from, Byte* to, std::int64_t begin, std::int64_t end) {
  const bool fills = box.route.is_fill;
  std::optional<Pattern> pattern;
  if (fills) pattern.emplace(from, box.element_bytes);
  const TileFunction move = tile_function(box);
  for (std::int64_t index = begin; index < end; ++index) {
    const Tile tile = box.tile(index);
    const auto extent = [&](TileAxis axis) {
      return Extent{tile.size[axis], fills ? 0 : box.axes[axis].from_stride,
                    box.axes[axis].to_stride};
    };
    move({pattern ? pattern->bytes : from + tile.from_offset, to + tile.to_offset,
          static_cast<std::size_t>(tile.size[cell]), extent(across), extent(down), extent(deep)});
  }
}

}  // namespace

TileMover mover_for_target() { return {move_tiles, HWY_TARGET}; }

}  // namespace tarn::layout::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::layout::cpu {

HWY_EXPORT(mover_for_target);

TileMover tile_mover() { return HWY_DYNAMIC_DISPATCH(mover_for_target)(); }

}  // namespace tarn::layout::cpu
#endif
