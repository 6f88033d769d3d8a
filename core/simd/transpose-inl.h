// Transposes in registers: of matrices of any size, and of rows of two to four elements.

#if defined(TARN_CORE_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TARN_CORE_SIMD_TRANSPOSE_INL_H
#undef TARN_CORE_SIMD_TRANSPOSE_INL_H
#else
#define TARN_CORE_SIMD_TRANSPOSE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace tarn::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// g++ 12 never finishes compiling NEON's interleaving of single doubles, which has nothing to do.
template <class D>
inline constexpr bool skips_interleaving = HWY_ARCH_ARM && hn::MaxLanes(D()) == 1;

/// Reads `Count` vectors' worth, and gives `out[i]` every `Count`th element from the `i`th on.
template <int Count, class D>
HWY_INLINE void load_interleaved(D d, const hn::TFromD<D>* from, hn::Vec<D> (&out)[Count]) {
  static_assert(Count >= 2 && Count <= 4);
  if constexpr (skips_interleaving<D>) {
    for (int i = 0; i < Count; ++i) out[i] = hn::LoadU(d, from + i);
  } else {
    if constexpr (Count == 2) hn::LoadInterleaved2(d, from, out[0], out[1]);
    if constexpr (Count == 3) hn::LoadInterleaved3(d, from, out[0], out[1], out[2]);
    if constexpr (Count == 4) hn::LoadInterleaved4(d, from, out[0], out[1], out[2], out[3]);
  }
}

/// The reverse of `load_interleaved`.
template <int Count, class D>
HWY_INLINE void store_interleaved(D d, const hn::Vec<D> (&in)[Count], hn::TFromD<D>* to) {
  static_assert(Count >= 2 && Count <= 4);
  if constexpr (skips_interleaving<D>) {
    for (int i = 0; i < Count; ++i) hn::StoreU(in[i], d, to + i);
  } else {
    if constexpr (Count == 2) hn::StoreInterleaved2(in[0], in[1], d, to);
    if constexpr (Count == 3) hn::StoreInterleaved3(in[0], in[1], in[2], d, to);
    if constexpr (Count == 4) hn::StoreInterleaved4(in[0], in[1], in[2], in[3], d, to);
  }
}

/// Moves a matrix of cells of `Size` bytes, at any address, so that its rows become columns. The
/// strides between rows are in bytes.
template <std::size_t Size>
struct Transposition {
  using Byte = std::uint8_t;

  const Byte* from;
  std::int64_t from_stride;
  Byte* to;
  std::int64_t to_stride;
  /// Of the source.
  std::int64_t rows;
  std::int64_t columns;

  HWY_NOINLINE void run() const {
    if (columns >= side && rows >= lanes) return by_squares(Wide(), *this);
    if (columns >= side && rows >= side) return by_squares(Block(), *this);
    if (columns >= lanes && to_stride == rows * size && rows > 1) {
      if (rows == 2) return interleave<2>(*this);
      if (rows == 3) return interleave<3>(*this);
      return rows == 4 ? interleave<4>(*this) : by_partial_squares(*this);
    }
    if (rows >= lanes && from_stride == columns * size && columns > 1) {
      if (columns == 2) return deinterleave<2>(*this);
      if (columns == 3) return deinterleave<3>(*this);
      return columns == 4 ? deinterleave<4>(*this) : by_partial_squares(*this);
    }
    by_cells(*this, 0, 0);
  }

 private:
  // The loops take the matrix by value, so that its members stay in registers across stores.

  static constexpr std::int64_t size = Size;
  /// Interleaving stays within blocks of 16 bytes, which is what sets the side of a square.
  static constexpr int side = 16 / Size;
  using Word = hwy::UnsignedFromSize<Size>;
  using Block = hn::Full128<Word>;
  using Wide = hn::CappedTag<Word, 2 * side>;
  static constexpr std::int64_t lanes = hn::MaxLanes(Wide());

  const Byte* source(std::int64_t row, std::int64_t column) const {
    return from + row * from_stride + column * size;
  }
  Byte* destination(std::int64_t row, std::int64_t column) const {
    return to + column * to_stride + row * size;
  }

  /// Calls `visit` with the start of each run of `step` in [0, count). The last run overlaps the
  /// one before it, so `count` must be at least `step`.
  template <class Visit>
  static HWY_INLINE void for_each_run(std::int64_t count, std::int64_t step, const Visit& visit) {
    for (std::int64_t start = 0; start < count; start += step) visit(std::min(start, count - step));
  }

  /// A vector of one or two blocks, each from its own row.
  template <class D>
  HWY_INLINE hn::Vec<D> load_blocks(D d, const Byte* at) const {
    const hn::Full128<Byte> block;
    if constexpr (hn::MaxLanes(d) == side) {
      return hn::BitCast(d, hn::LoadU(block, at));
    } else {
      const auto upper = hn::LoadU(block, at + side * from_stride);
      return hn::BitCast(d, hn::Combine(hn::Repartition<Byte, D>(), upper, hn::LoadU(block, at)));
    }
  }

  /// Transposes a square for each block of a vector. It reads only `height` of a square's lines and
  /// writes only `width` of them, but each in full.
  template <class D>
  HWY_INLINE void move_squares(D d, std::int64_t row, std::int64_t column, int height = side,
                               int width = side) const {
    std::array<hn::Vec<D>, side> lines;
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) {
      lines[i] = load_blocks(d, source(row + std::min(i, height - 1), column));
    }
    // Each perfect shuffle rotates the bits of (line, lane) by one.
#pragma GCC unroll 4
    for (int done = 1; done < side; done *= 2) {
      const auto before = lines;
#pragma GCC unroll 8
      for (int i = 0; i < side / 2; ++i) {
        lines[2 * i] = hn::InterleaveLower(d, before[i], before[i + side / 2]);
        lines[2 * i + 1] = hn::InterleaveUpper(d, before[i], before[i + side / 2]);
      }
    }
    const hn::Repartition<Byte, D> bytes;
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) {
      if (i < width) hn::StoreU(hn::BitCast(bytes, lines[i]), bytes, destination(row, column + i));
    }
  }

  template <class D>
  static void by_squares(D d, const Transposition matrix) {
    constexpr std::int64_t height = hn::MaxLanes(d);
    // Lines that are a large power of two apart evict each other, so those are finished first.
    const auto alignment = [](std::int64_t stride) { return stride & -stride; };
    if (alignment(matrix.from_stride) > std::max<std::int64_t>(alignment(matrix.to_stride), 256)) {
      for_each_run(matrix.rows, height, [&](std::int64_t row) HWY_ATTR {
        for_each_run(matrix.columns, side,
                     [&](std::int64_t column) HWY_ATTR { matrix.move_squares(d, row, column); });
      });
    } else {
      for_each_run(matrix.columns, side, [&](std::int64_t column) HWY_ATTR {
        for_each_run(matrix.rows, height,
                     [&](std::int64_t row) HWY_ATTR { matrix.move_squares(d, row, column); });
      });
    }
  }

  /// For a side whose lines are shorter than a square's and follow each other without a gap. A
  /// whole line then runs over into the next, which a later store puts right. The last few, which
  /// would run out of the matrix, go cell by cell.
  static void by_partial_squares(const Transposition matrix) {
    const auto height = static_cast<int>(std::min<std::int64_t>(matrix.rows, side));
    const auto width = static_cast<int>(std::min<std::int64_t>(matrix.columns, side));
    const bool is_wide = height < width;
    const std::int64_t safe =
        std::max(matrix.rows, matrix.columns) - (side - 1) / std::min(height, width);
    if (safe < side) return by_cells(matrix, 0, 0);
    for_each_run(safe, side, [&](std::int64_t start) HWY_ATTR {
      matrix.move_squares(Block(), is_wide ? 0 : start, is_wide ? start : 0, height, width);
    });
    by_cells(matrix, is_wide ? 0 : safe, is_wide ? safe : 0);
  }

  template <int Count>
  static void interleave(const Transposition matrix) {
    for_each_run(matrix.columns, lanes, [&](std::int64_t column) HWY_ATTR {
      hn::Vec<Wide> lines[Count];
#pragma GCC unroll 4
      for (int row = 0; row < Count; ++row) {
        lines[row] = hn::LoadU(Wide(), reinterpret_cast<const Word*>(matrix.source(row, column)));
      }
      store_interleaved(Wide(), lines, reinterpret_cast<Word*>(matrix.destination(0, column)));
    });
  }

  template <int Count>
  static void deinterleave(const Transposition matrix) {
    for_each_run(matrix.rows, lanes, [&](std::int64_t row) HWY_ATTR {
      hn::Vec<Wide> lines[Count];
      load_interleaved(Wide(), reinterpret_cast<const Word*>(matrix.source(row, 0)), lines);
#pragma GCC unroll 4
      for (int column = 0; column < Count; ++column) {
        hn::StoreU(lines[column], Wide(), reinterpret_cast<Word*>(matrix.destination(row, column)));
      }
    });
  }

  static void by_cells(const Transposition matrix, std::int64_t first_row,
                       std::int64_t first_column) {
    for (std::int64_t column = first_column; column < matrix.columns; ++column) {
      for (std::int64_t row = first_row; row < matrix.rows; ++row) {
        std::memcpy(matrix.destination(row, column), matrix.source(row, column), Size);
      }
    }
  }
};

/// `from` is `rows` by `columns`, and `to` the other way round. Strides are in elements. It touches
/// nothing outside the two matrices, which must not overlap.
template <class T>
void transpose(const T* from, std::int64_t from_stride, T* to, std::int64_t to_stride,
               std::int64_t rows, std::int64_t columns) {
  constexpr std::int64_t size = sizeof(T);
  Transposition<size>{reinterpret_cast<const std::uint8_t*>(from),
                      from_stride * size,
                      reinterpret_cast<std::uint8_t*>(to),
                      to_stride * size,
                      rows,
                      columns}
      .run();
}

}  // namespace tarn::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
