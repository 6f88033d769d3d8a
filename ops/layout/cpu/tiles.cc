#include "ops/layout/cpu/tiles.h"

#include <array>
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

/// One layer of a tile.
struct Matrix {
  const Byte* from;
  Byte* to;
  Extent across;
  Extent down;
  std::size_t cell_bytes;

  const Byte* source(std::int64_t row, std::int64_t column) const {
    return from + row * down.from_stride + column * across.from_stride;
  }
  Byte* destination(std::int64_t row, std::int64_t column) const {
    return to + row * down.to_stride + column * across.to_stride;
  }
};

template <class Visit>
HWY_INLINE void for_each_cell(const Matrix matrix, const Visit visit) {
  for (std::int64_t row = 0; row < matrix.down.size; ++row) {
    for (std::int64_t column = 0; column < matrix.across.size; ++column) {
      visit(matrix.destination(row, column), matrix.source(row, column));
    }
  }
}

void copy_cells(const Matrix& matrix) {
  with_cell_copier(matrix.cell_bytes,
                   [&](const auto copy) HWY_ATTR { for_each_cell(matrix, copy); });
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

/// The matrix's source is a Pattern.
void fill_cells(const Matrix& matrix) {
  const std::size_t bytes = matrix.cell_bytes;
  if (bytes < Pattern::size) return copy_cells(matrix);
  const hn::CappedTag<Byte, Pattern::size> d;
  const auto pattern = hn::LoadU(d, matrix.from);
  for_each_cell(matrix, [&](Byte* to, const Byte*) HWY_ATTR {
    const std::size_t last = bytes - hn::Lanes(d);
#pragma GCC unroll 4
    for (std::size_t at = 0; at < last; at += hn::Lanes(d)) hn::StoreU(pattern, d, to + at);
    hn::StoreU(pattern, d, to + last);
  });
}

template <std::size_t Size>
void transpose(const Matrix& matrix) {
  simd::HWY_NAMESPACE::Transposition<Size>{matrix.from,        matrix.across.from_stride,
                                           matrix.to,          matrix.down.to_stride,
                                           matrix.across.size, matrix.down.size}
      .run();
}

using MatrixFunction = void (*)(const Matrix&);

MatrixFunction matrix_function(const Box& box) {
  if (box.route.is_fill) return fill_cells;
  switch (box.is_transpose() ? box.axes[cell].size : 0) {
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
  const MatrixFunction move = matrix_function(box);
  for (std::int64_t index = begin; index < end; ++index) {
    const Tile tile = box.tile(index);
    Matrix matrix{nullptr, nullptr, box.axes[across], box.axes[down],
                  static_cast<std::size_t>(tile.size[cell])};
    matrix.across.size = tile.size[across];
    matrix.down.size = tile.size[down];
    if (fills) matrix.across.from_stride = matrix.down.from_stride = 0;
    for (int layer = 0; layer < tile.size[deep]; ++layer) {
      matrix.from =
          fills ? pattern->bytes : from + tile.from_offset + layer * box.axes[deep].from_stride;
      matrix.to = to + tile.to_offset + layer * box.axes[deep].to_stride;
      move(matrix);
    }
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
