#pragma once

// Where layouts put their elements, worked out from their names without the Layout class.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tarn/core/tensor.h"
#include "tests/support/tensors.h"

namespace tarn::test {

/// The cells of one (n, c), in row-major order.
using Plane = std::vector<double>;

/// Which of `count` distinct planes the plane `n * C + c` is. A large tensor repeats a few, in no
/// regular order, so that a naive reference need not compute them all.
inline std::size_t pattern_of(std::size_t plane, std::size_t count) {
  return plane < count ? plane : (plane * 0x9E3779B97F4A7C15 >> 40) % count;
}

/// A cell of a plane lies at the plane's offset plus the cell's.
struct Placement {
  Placement(const std::string& layout_name, const Dims& logical_shape);

  TensorType type(DType dtype) const { return {shape, dtype, layout}; }
  /// A host tensor of the given planes, repeated by `pattern_of`, with `tail` in its tails.
  Tensor pack(DType dtype, const std::vector<Plane>& patterns, double tail = 0) const;
  /// Every plane of a tensor.
  std::vector<Plane> unpack(const Tensor& tensor) const;

  /// Calls `visit(plane, first_cell, end_cell)` in an order that stays in the cache in any layout.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    constexpr std::size_t run = 512;
    for (std::size_t first = 0; first < cells.size(); first += run) {
      for (std::size_t plane = 0; plane < planes.size(); ++plane) {
        visit(plane, first, std::min(first + run, cells.size()));
      }
    }
  }

  Layout layout;
  Dims shape;
  std::vector<std::int64_t> planes;
  /// The planes that only fill up a block.
  std::vector<std::int64_t> tails;
  std::vector<std::int64_t> cells;
};

/// "W", "HW" or "DHW".
std::string spatial_letters(int rank);

/// Mostly channels-first, channels-last or blocked, always with the spatial axes together.
std::string random_layout(Random& random, int spatial_rank);

/// (n, c, spatial...).
Dims with_planes(std::int64_t n, std::int64_t c, const Dims& spatial);

/// What a tail may hold on the way in: a value that shows wherever it leaks.
double garbage(DType dtype);

}  // namespace tarn::test
