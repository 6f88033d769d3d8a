#include "ops/matmul/cpu/tile.h"

#include <hwy/detect_targets.h>

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "core/simd/target_name.h"
#include "ops/matmul/cpu/tiling.h"

namespace tarn::cpu {
namespace {

/// Hands Eigen its packing buffers. For a row-major result, its "A" is our `b`.
struct Packing : Eigen::internal::level3_blocking<double, double> {
  Packing(const TileSize& size, double* for_a, double* for_b) {
    this->m_blockA = for_b;
    this->m_blockB = for_a;
    this->m_mc = size.columns;
    this->m_nc = size.rows;
    this->m_kc = size.depth;
  }
};

/// c += a * b. It enters Eigen below `operator*`, which would allocate and start its own threads.
template <int AOrder, int BOrder>
void multiply_in_order(const Matrix<const double>& a, const Matrix<const double>& b,
                       const Matrix<double>& c, Packing& packing) {
  using Product =
      Eigen::internal::general_matrix_matrix_product<Eigen::Index, double, AOrder, false, double,
                                                     BOrder, false, Eigen::RowMajor, 1>;
  Product::run(c.rows, c.columns, a.columns,                                    //
               a.data, AOrder == Eigen::RowMajor ? a.row_step : a.column_step,  //
               b.data, BOrder == Eigen::RowMajor ? b.row_step : b.column_step,  //
               c.data, 1, c.row_step, 1.0, packing);
}

void multiply(const Matrix<const double>& a, const Matrix<const double>& b, const Matrix<double>& c,
              Packing packing) {
  using Eigen::ColMajor, Eigen::RowMajor;
  const bool b_by_rows = b.column_step == 1;
  if (a.column_step == 1) {
    if (b_by_rows) return multiply_in_order<RowMajor, RowMajor>(a, b, c, packing);
    return multiply_in_order<RowMajor, ColMajor>(a, b, c, packing);
  }
  if (b_by_rows) return multiply_in_order<ColMajor, RowMajor>(a, b, c, packing);
  multiply_in_order<ColMajor, ColMajor>(a, b, c, packing);
}

}  // namespace

std::string tile_implementation() { return "Eigen " + target_name(HWY_STATIC_TARGET); }

std::size_t Tile::scratch_bytes(const TileSize& size) {
  return aligned_bytes(size.rows * size.columns) + aligned_bytes(size.rows * size.depth) +
         aligned_bytes(size.depth * size.columns);
}

Tile::Tile(const TileSize& size, std::byte* scratch) : depth_(size.depth) {
  const auto take = [&](std::int64_t count) {
    return reinterpret_cast<double*>(std::exchange(scratch, scratch + aligned_bytes(count)));
  };
  sums_.data = take(size.rows * size.columns);
  packed_a_ = take(size.rows * size.depth);
  packed_b_ = take(size.depth * size.columns);
}

void Tile::clear(std::int64_t rows, std::int64_t columns) {
  sums_ = {sums_.data, rows, columns};
  std::fill_n(sums_.data, rows * columns, 0.0);
}

void Tile::add_product(const Matrix<const double>& a, const Matrix<const double>& b) {
  for_each_span({0, a.columns}, depth_, [&](Span depth) {
    multiply(a.column_block(depth), b.row_block(depth), sums_,
             {{sums_.rows, sums_.columns, depth.size}, packed_a_, packed_b_});
  });
}

void Tile::add_column(const double* values) {
  for (std::int64_t i = 0; i < sums_.rows; ++i) {
    Eigen::Map<Eigen::ArrayXd>(sums_.row(i), sums_.columns) += values[i];
  }
}

void Tile::store(const Matrix<double>& to, Request request) const {
  for (std::int64_t i = 0; i < sums_.rows; ++i) {
    store(sums_.row(i), sums_.columns, to.row(i), request);
  }
}

void Tile::store(const double* from, std::int64_t count, double* to, Request request) {
  if (request == Request::add) {
    Eigen::Map<Eigen::ArrayXd>(to, count) += Eigen::Map<const Eigen::ArrayXd>(from, count);
  } else {
    std::copy_n(from, count, to);
  }
}

}  // namespace tarn::cpu
