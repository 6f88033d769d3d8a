#include "ops/matmul/cpu/tile.h"

#include <hwy/detect_targets.h>

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "core/simd/target_name.h"
#include "ops/matmul/cpu/tiling.h"

namespace tarn::cpu {
namespace {

template <class T>
constexpr bool is_half = !std::is_same_v<T, Sum<T>>;

/// Tarn's own conversions of the halves are calls, while Eigen's are inline.
template <class T>
using EigenType = std::conditional_t<std::is_same_v<T, float16>, Eigen::half,
                                     std::conditional_t<is_half<T>, Eigen::bfloat16, T>>;

template <class T>
Sum<T> widen(T value) {
  return static_cast<Sum<T>>(Eigen::numext::bit_cast<EigenType<T>>(value));
}

template <class T>
T narrow(Sum<T> value) {
  return Eigen::numext::bit_cast<T>(EigenType<T>(value));
}

/// The matrix itself, or for halves a copy in `buffer`.
template <class T>
Matrix<const Sum<T>> widened(const Matrix<const T>& matrix, [[maybe_unused]] Sum<T>* buffer) {
  if constexpr (is_half<T>) {
    const bool by_rows = matrix.column_step == 1;
    const Matrix<const T> lines = by_rows ? matrix : matrix.transposed();
    for (std::int64_t i = 0; i < lines.rows; ++i) {
      std::transform(lines.row(i), lines.row(i) + lines.columns, buffer + i * lines.columns,
                     [](T value) { return widen(value); });
    }
    const Matrix<const Sum<T>> copy{buffer, lines.rows, lines.columns};
    return by_rows ? copy : copy.transposed();
  } else {
    return matrix;
  }
}

/// Hands Eigen its packing buffers. For a row-major result, its "A" is our `b`.
template <class S>
struct Packing : Eigen::internal::level3_blocking<S, S> {
  Packing(const TileSize& size, S* for_a, S* for_b) {
    this->m_blockA = for_b;
    this->m_blockB = for_a;
    this->m_mc = size.columns;
    this->m_nc = size.rows;
    this->m_kc = size.depth;
  }
};

/// c += a * b. It enters Eigen below `operator*`, which would allocate and start its own threads.
template <int AOrder, int BOrder, class S>
void multiply_in_order(const Matrix<const S>& a, const Matrix<const S>& b, const Matrix<S>& c,
                       Packing<S>& packing) {
  using Product = Eigen::internal::general_matrix_matrix_product<Eigen::Index, S, AOrder, false, S,
                                                                 BOrder, false, Eigen::RowMajor, 1>;
  Product::run(c.rows, c.columns, a.columns,                                    //
               a.data, AOrder == Eigen::RowMajor ? a.row_step : a.column_step,  //
               b.data, BOrder == Eigen::RowMajor ? b.row_step : b.column_step,  //
               c.data, 1, c.row_step, S{1}, packing);
}

template <class S>
void multiply(const Matrix<const S>& a, const Matrix<const S>& b, const Matrix<S>& c,
              Packing<S> packing) {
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

template <class T>
std::size_t Tile<T>::scratch_bytes(const TileSize& size) {
  const std::size_t operands = aligned_bytes<Sum<T>>(size.rows * size.depth) +
                               aligned_bytes<Sum<T>>(size.depth * size.columns);
  return aligned_bytes<Sum<T>>(size.rows * size.columns) + operands * (is_half<T> ? 2 : 1);
}

template <class T>
Tile<T>::Tile(const TileSize& size, std::byte* scratch) : depth_(size.depth) {
  const auto take = [&](std::int64_t count) {
    return reinterpret_cast<Sum<T>*>(
        std::exchange(scratch, scratch + aligned_bytes<Sum<T>>(count)));
  };
  sums_.data = take(size.rows * size.columns);
  packed_a_ = take(size.rows * size.depth);
  packed_b_ = take(size.depth * size.columns);
  widened_a_ = is_half<T> ? take(size.rows * size.depth) : nullptr;
  widened_b_ = is_half<T> ? take(size.depth * size.columns) : nullptr;
}

template <class T>
void Tile<T>::clear(std::int64_t rows, std::int64_t columns) {
  sums_ = {sums_.data, rows, columns};
  std::fill_n(sums_.data, rows * columns, Sum<T>{});
}

template <class T>
void Tile<T>::add_product(const Matrix<const T>& a, const Matrix<const T>& b) {
  for_each_span({0, a.columns}, depth_, [&](Span depth) {
    multiply<Sum<T>>(widened(a.column_block(depth), widened_a_),
                     widened(b.row_block(depth), widened_b_), sums_,
                     {{sums_.rows, sums_.columns, depth.size}, packed_a_, packed_b_});
  });
}

template <class T>
void Tile<T>::add_column(const T* values) {
  for (std::int64_t i = 0; i < sums_.rows; ++i) {
    Eigen::Map<Eigen::ArrayX<Sum<T>>>(sums_.row(i), sums_.columns) += widen(values[i]);
  }
}

template <class T>
void Tile<T>::store(const Matrix<T>& to, Request request) const {
  for (std::int64_t i = 0; i < sums_.rows; ++i) {
    store(sums_.row(i), sums_.columns, to.row(i), request);
  }
}

template <class T>
void Tile<T>::store(const Sum<T>* from, std::int64_t count, T* to, Request request) {
  if (request == Request::add) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = narrow<T>(widen(to[i]) + from[i]);
  } else {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = narrow<T>(from[i]);
  }
}

template class Tile<float>;
template class Tile<double>;
template class Tile<float16>;
template class Tile<bfloat16>;

}  // namespace tarn::cpu
