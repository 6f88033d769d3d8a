#pragma once

// One tile of a float64 product, computed by one thread with Eigen.

#include <cstddef>
#include <cstdint>
#include <string>

#include "ops/matmul/cpu/span.h"
#include "tarn/core/request.h"

namespace tarn::cpu {

/// A view in which one of the steps is 1.
template <class T>
struct Matrix {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_step = columns;
  std::int64_t column_step = 1;

  T* row(std::int64_t index) const { return data + index * row_step; }
  Matrix transposed() const { return {data, columns, rows, column_step, row_step}; }
  Matrix block(Span of_rows, Span of_columns) const {
    return {row(of_rows.begin) + of_columns.begin * column_step, of_rows.size, of_columns.size,
            row_step, column_step};
  }
  Matrix row_block(Span of_rows) const { return block(of_rows, {0, columns}); }
  Matrix column_block(Span of_columns) const { return block({0, rows}, of_columns); }
};

/// The most that a tile holds, and how much depth it multiplies at a time.
struct TileSize {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
};

/// The library and instruction set that tiles run on, for a kernel's name.
std::string tile_implementation();

/// Sums products in scratch memory.
class Tile {
 public:
  /// A multiple of Backend::alignment.
  static std::size_t scratch_bytes(const TileSize& size);
  Tile(const TileSize& size, std::byte* scratch);

  /// Starts again from zeros.
  void clear(std::int64_t rows, std::int64_t columns);
  /// The depth may be any.
  void add_product(const Matrix<const double>& a, const Matrix<const double>& b);
  /// Adds one value to each row.
  void add_column(const double* values);

  const Matrix<double>& sums() const { return sums_; }
  void store(const Matrix<double>& to, Request request) const;
  static void store(const double* from, std::int64_t count, double* to, Request request);

 private:
  std::int64_t depth_;
  Matrix<double> sums_;
  double* packed_a_;
  double* packed_b_;
};

}  // namespace tarn::cpu
