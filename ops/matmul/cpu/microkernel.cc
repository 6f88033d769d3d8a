#include "ops/matmul/cpu/microkernel.h"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/matmul/cpu/microkernel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "core/prefetch.h"
#include "core/simd/transpose-inl.h"
#include "ops/matmul/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

constexpr int block_rows = Microkernel::block_rows;
/// The sums take three quarters of the 16 or 32 registers.
constexpr int block_vectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
constexpr std::int64_t panel_width = block_vectors * lanes;
constexpr Segment whole_depth[1] = {};

/// Calls `body(row, vector)` for each vector of a block, unrolled so that it stays in registers.
template <int Rows, int Vectors, class Body>
HWY_INLINE void for_each_vector(const Body& body) {
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int vector = 0; vector < Vectors; ++vector) body(row, vector);
  }
}

template <class Operand>
HWY_INLINE auto* row_of(const Operand& matrix, std::int64_t row) {
  return matrix.data + (matrix.row_offsets ? matrix.row_offsets[row] : row * matrix.row_step);
}

/// One panel on its way through the rows.
struct Sweep {
  const Product& product;
  std::span<const Segment> segments;
  std::int64_t column = 0;
  const float* b = nullptr;
  /// What to prefetch, and how far that moves with each step of the depth. It may be any address.
  std::uintptr_t ahead = 0;
  std::uintptr_t ahead_step = 0;
  /// The same for `Product::upcoming`, and for each block.
  std::uintptr_t upcoming = 0;
  std::int64_t upcoming_lines = 0;
};

/// For a block whose last vector is not full. `sums` has rows of `panel_width`.
HWY_NOINLINE void store_ragged(const Sweep& sweep, std::int64_t first_row, int rows,
                               const float* sums) {
  const Product& product = sweep.product;
  for (std::int64_t row = first_row; row < first_row + rows; ++row, sums += panel_width) {
    float* const c = row_of(product.c, row);
    for (std::int64_t column = sweep.column; column < product.columns; column += lanes) {
      const std::int64_t count = product.columns - column;
      Vector v = hn::LoadU(Floats(), sums + column - sweep.column);
      if (product.accumulates) v += load_up_to(c + column, count);
      store_up_to(finished(v, product.epilogue, row, column, count), c + column, count);
    }
  }
}

template <int Rows, int Vectors>
HWY_INLINE void store_block(const Sweep& sweep, std::int64_t first_row,
                            Vector (&sums)[Rows][Vectors]) {
  const Floats d;
  const Product& product = sweep.product;
  const auto each = [](const auto& body) HWY_ATTR { for_each_vector<Rows, Vectors>(body); };
  if (HWY_UNLIKELY(sweep.column + Vectors * lanes > product.columns)) {
    float staged[Rows][panel_width];
    each([&](int i, int j) HWY_ATTR { hn::StoreU(sums[i][j], d, staged[i] + j * lanes); });
    return store_ragged(sweep, first_row, Rows, staged[0]);
  }
  float* c[Rows];
  for_each_vector<Rows, 1>(
      [&](int i, int) { c[i] = row_of(product.c, first_row + i) + sweep.column; });
  const Epilogue epilogue = product.epilogue.from(first_row, sweep.column);
  if (product.accumulates) {
    each([&](int i, int j) HWY_ATTR { sums[i][j] += hn::LoadU(d, c[i] + j * lanes); });
  }
  if (epilogue.bias != nullptr) {
    each([&](int i, int j) HWY_ATTR { sums[i][j] += hn::LoadU(d, epilogue.bias + j * lanes); });
  }
  if (epilogue.residual != nullptr) {
    each([&](int i, int j) HWY_ATTR {
      sums[i][j] += hn::LoadU(d, epilogue.residual + i * epilogue.residual_row_step + j * lanes);
    });
  }
  if (epilogue.low != Epilogue().low) {
    const Vector low = hn::Set(d, epilogue.low);
    each([&](int i, int j) HWY_ATTR { sums[i][j] = at_least(sums[i][j], low); });
  }
  if (epilogue.high != Epilogue().high) {
    const Vector high = hn::Set(d, epilogue.high);
    each([&](int i, int j) HWY_ATTR { sums[i][j] = at_most(sums[i][j], high); });
  }
  each([&](int i, int j) HWY_ATTR { hn::StoreU(sums[i][j], d, c[i] + j * lanes); });
}

/// Another core may own these lines, and then a store to one takes as long as a shallow block.
template <int Rows, int Vectors>
HWY_INLINE void prefetch_results(const Sweep& sweep, std::int64_t first_row) {
  constexpr int lines = ceil_div<int>(Vectors * sizeof(Vector), line_bytes);
  const auto each_line = [&](const float* data, std::int64_t row_step, const auto& prefetch) {
    const std::uintptr_t start = address_past(data, first_row * row_step + sweep.column);
    for_each_vector<Rows, lines>(
        [&](int i, int j) { prefetch(start + i * row_step * sizeof(float) + j * line_bytes); });
  };
  const Product& product = sweep.product;
  each_line(product.c.data, product.c.row_step, prefetch_to_write);
  const Epilogue& epilogue = product.epilogue;
  if (epilogue.residual != nullptr && epilogue.residual != product.c.data)
    each_line(epilogue.residual, epilogue.residual_row_step, prefetch_to_read);
}

/// Computes `blocks` blocks, one under the other.
template <int Rows, int Vectors>
HWY_FLATTEN void multiply_blocks(Sweep& sweep, std::int64_t first_row, std::int64_t blocks) {
  const Floats d;
  const Product& product = sweep.product;
  const std::int64_t a_step = product.a.depth_step, b_step = product.b.depth_step;
  const std::uintptr_t ahead_step = sweep.ahead_step;
  std::uintptr_t ahead = sweep.ahead;
  for (; blocks > 0; --blocks, first_row += Rows) {
    const float* a[Rows];
    Vector sums[Rows][Vectors];
    for_each_vector<Rows, 1>([&](int i, int) { a[i] = row_of(product.a, first_row + i); });
    for_each_vector<Rows, Vectors>([&](int i, int j) HWY_ATTR { sums[i][j] = hn::Zero(d); });
    for (std::int64_t i = 0; i < sweep.upcoming_lines; ++i) {
      prefetch_to_read(sweep.upcoming + i * line_bytes);
    }
    sweep.upcoming += sweep.upcoming_lines * line_bytes;
    if (!product.c.is_cached) prefetch_results<Rows, Vectors>(sweep, first_row + 2L * block_rows);
    for (const Segment& segment : sweep.segments) {
      std::int64_t at_a = segment.a;
      const float* b = sweep.b + segment.b;
      for (std::int64_t left = product.depth; left > 0; --left) {
        prefetch_to_read(ahead);
        Vector right[Vectors];
        for_each_vector<1, Vectors>([&](int, int j)
                                        HWY_ATTR { right[j] = hn::LoadU(d, b + j * lanes); });
        for_each_vector<Rows, Vectors>([&](int i, int j) HWY_ATTR {
          sums[i][j] = hn::MulAdd(hn::Set(d, a[i][at_a]), right[j], sums[i][j]);
        });
        at_a += a_step;
        b += b_step;
        ahead += ahead_step;
      }
    }
    store_block(sweep, first_row, sums);
  }
  sweep.ahead = ahead;
}

template <int... Index>
constexpr auto block_kernels(std::integer_sequence<int, Index...>) {
  return std::array{&multiply_blocks<Index % block_rows + 1, Index / block_rows + 1>...};
}

void multiply(const Product& product) {
  static constexpr auto kernels =
      block_kernels(std::make_integer_sequence<int, block_rows * block_vectors>());
  if (product.rows == 0 || product.columns == 0) return;
  // Blocks of nearly equal height, since one of a row or two would wait on its own sums.
  const std::int64_t blocks = ceil_div<std::int64_t>(product.rows, block_rows);
  const std::int64_t height = ceil_div(product.rows, blocks);
  const std::int64_t lower = blocks * height - product.rows;
  Sweep sweep{product, product.segments.empty() ? whole_depth : product.segments};
  const bool is_packed = product.b.depth_step == panel_width;
  if (is_packed) sweep.ahead_step = std::min(ceil_div(panel_width * 4, blocks), line_bytes);
  if (!product.upcoming.empty()) {
    const std::int64_t all_blocks = blocks * ceil_div(product.columns, panel_width);
    sweep.upcoming = address_past(product.upcoming.data(), 0);
    sweep.upcoming_lines =
        ceil_div<std::int64_t>(std::ssize(product.upcoming) * 4, all_blocks * line_bytes);
  }
  for (std::int64_t panel = 0; sweep.column < product.columns; sweep.column += panel_width) {
    sweep.b = product.b.data + panel++ * product.b.panel_step;
    sweep.ahead = address_past(sweep.b, product.b.panel_step);
    const std::int64_t width = std::min(panel_width, product.columns - sweep.column);
    const std::int64_t kernel = (ceil_div(width, lanes) - 1) * block_rows + height - 1;
    kernels[kernel](sweep, 0, blocks - lower);
    if (lower > 0) kernels[kernel - 1](sweep, (blocks - lower) * height, lower);
  }
}

void copy(const StridedMatrix& matrix, float* to, std::int64_t row_step) {
  const auto [data, rows, columns, from_step, column_step] = matrix;
  if (from_step == 1 && column_step != 1) {
    return simd::transpose(data, column_step, to, row_step, columns, rows);
  }
  for (std::int64_t row = 0; row < rows; ++row, to += row_step) {
    const float* const from = data + row * from_step;
    std::int64_t i = 0;
    for (; column_step == 1 && i + lanes <= columns; i += lanes) {
      hn::StoreU(hn::LoadU(Floats(), from + i), Floats(), to + i);
    }
    for (; i < columns; ++i) to[i] = from[i * column_step];
  }
}

HWY_FLATTEN void copy_rectified(const StridedMatrix& matrix, const float* scale, const float* shift,
                                float* to, std::int64_t row_step) {
  const auto [data, rows, columns, from_step, column_step] = matrix;

  const auto copy_vector = [&](const float* from, std::int64_t i, std::int64_t count) HWY_ATTR {
    const Vector v = hn::MulAdd(load_up_to(from + i, count), load_up_to(scale + i, count),
                                load_up_to(shift + i, count));
    store_up_to(at_least(v, hn::Zero(Floats())), to + i, count);
  };
  for (std::int64_t row = 0; row < rows; ++row, to += row_step) {
    std::int64_t i = 0;
    for (; i + lanes <= columns; i += lanes) copy_vector(data + row * from_step, i, lanes);
    if (i < columns) copy_vector(data + row * from_step, i, columns - i);
  }
}

void pack_panel(const StridedMatrix& b, float* to) {
  if (b.columns < panel_width) std::fill_n(to, b.rows * panel_width, 0.0F);
  copy(b, to, panel_width);
}

void pack(const StridedMatrix& b, float* to) {
  // A few rows at a time are few enough streams for the processor to prefetch.
  const std::int64_t strip = b.column_step == 1 ? 8 : b.rows;
  for (std::int64_t row = 0; row < b.rows; row += strip) {
    for (std::int64_t column = 0; column < b.columns; column += panel_width) {
      pack_panel({b.data + row * b.row_step + column * b.column_step, std::min(strip, b.rows - row),
                  std::min(panel_width, b.columns - column), b.row_step, b.column_step},
                 to + column * b.rows + row * panel_width);
    }
  }
}

/// Dot products of one row with `Count` columns, which are as many streams from memory.
template <int Count>
HWY_INLINE void dot(const float* a, const float* const (&b)[Count], std::int64_t depth, float* to) {
  Vector sums[Count];
  for_each_vector<Count, 1>([&](int i, int) HWY_ATTR { sums[i] = hn::Zero(Floats()); });
  const auto add = [&](std::int64_t at, std::int64_t count) HWY_ATTR {
    const Vector left = load_up_to(a + at, count);
    for_each_vector<Count, 1>([&](int i, int) HWY_ATTR {
      sums[i] = hn::MulAdd(left, load_up_to(b[i] + at, count), sums[i]);
    });
  };
  std::int64_t at = 0;
  for (; at + lanes <= depth; at += lanes) add(at, lanes);
  if (at < depth) add(at, depth - at);
  for_each_vector<Count, 1>(
      [&](int i, int) HWY_ATTR { to[i] = hn::GetLane(hn::SumOfLanes(Floats(), sums[i])); });
}

HWY_FLATTEN void multiply_transposed(const Product& product, std::int64_t column_step) {
  constexpr int count = 8;
  Product part = product;
  for (std::int64_t column = 0; column < product.columns; column += count) {
    part.columns = std::min(column + count, product.columns);
    const float* b[count];
    for (int i = 0; i < count; ++i) {
      b[i] = product.b.data + std::min(column + i, part.columns - 1) * column_step;
    }
    for (std::int64_t row = 0; row < product.rows; ++row) {
      float sums[panel_width] = {};
      dot(row_of(product.a, row), b, product.depth, sums);
      store_ragged({part, {}, column}, row, 1, sums);
    }
  }
}

}  // namespace

const Microkernel& target_microkernel() {
  static constexpr Microkernel kernel{HWY_TARGET, lanes,          panel_width, multiply,
                                      copy,       copy_rectified, pack,        multiply_transposed};
  return kernel;
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::cpu {

HWY_EXPORT(target_microkernel);

const Microkernel& microkernel() { return HWY_DYNAMIC_DISPATCH(target_microkernel)(); }

}  // namespace tarn::cpu
#endif
