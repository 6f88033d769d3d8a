#include "ops/matmul/cpu/tiling.h"

namespace tarn::cpu {
namespace {

/// Keeps the packed operands and the sums in a core's L2 cache.
constexpr TileSize largest_tile{.rows = 128, .columns = 240, .depth = 256};
/// Multiples of the block that Eigen keeps in registers.
constexpr TileSize unit{.rows = 4, .columns = 24, .depth = 1};

}  // namespace

Tiling::Tiling(const Products& products)
    : products_(products),
      size_{part_size(products.rows, largest_tile.rows, unit.rows),
            part_size(products.columns, largest_tile.columns, unit.columns),
            part_size(products.depth, largest_tile.depth, unit.depth)} {
  // Smaller tiles pack more for each multiplication, but give more threads something to do.
  constexpr std::int64_t enough_tiles = 8;
  constexpr std::int64_t shortest_split_side = 64;
  constexpr double least_split_work = 1 << 19;
  while (count() < enough_tiles && multiplications_per_tile() >= least_split_work &&
         std::max(size_.rows, size_.columns) >= shortest_split_side) {
    if (size_.rows > size_.columns) {
      size_.rows = round_up(size_.rows / 2, unit.rows);
    } else {
      size_.columns = round_up(size_.columns / 2, unit.columns);
    }
  }
}

Tiling::Place Tiling::operator[](std::int64_t tile) const {
  const std::int64_t row = tile % row_tiles() * size_.rows;
  const std::int64_t column = tile / row_tiles() % column_tiles() * size_.columns;
  return {tile / (row_tiles() * column_tiles()),
          {row, std::min(size_.rows, products_.rows - row)},
          {column, std::min(size_.columns, products_.columns - column)}};
}

double Tiling::multiplications_per_tile() const {
  return static_cast<double>(size_.rows * size_.columns) * static_cast<double>(products_.depth) *
         static_cast<double>(products_.terms);
}

int Tiling::threads(int available) const {
  // A multiplication takes about as long as moving a byte.
  const double work = multiplications_per_tile() * static_cast<double>(count());
  return threads_for(static_cast<std::int64_t>(std::min(work, 1e18)), available);
}

}  // namespace tarn::cpu
