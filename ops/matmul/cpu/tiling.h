#pragma once

// Splitting float64 products into tiles, and tiles among threads. The tiles depend on the problem
// alone, so the results have the same bits for any thread count.

#include <algorithm>
#include <string>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "ops/matmul/cpu/tile.h"
#include "tarn/core/backend.h"
#include "tarn/graph/kernel.h"

namespace tarn::cpu {

/// Rounded up, so that what follows in scratch memory is aligned too.
inline std::size_t aligned_bytes(std::int64_t count) {
  return round_up(static_cast<std::size_t>(count) * sizeof(double), Backend::alignment);
}

/// `count` results of the same size, each the sum of `terms` products.
struct Products {
  std::int64_t count = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;
  std::int64_t terms = 1;
};

class Tiling {
 public:
  struct Place {
    std::int64_t result;
    Span rows;
    Span columns;
  };

  explicit Tiling(const Products& products);

  const TileSize& size() const { return size_; }
  std::int64_t count() const { return products_.count * row_tiles() * column_tiles(); }
  Place operator[](std::int64_t tile) const;
  /// `available`, or 1 if the work is too small to share.
  int threads(int available) const;

 private:
  std::int64_t row_tiles() const { return ceil_div(products_.rows, size_.rows); }
  std::int64_t column_tiles() const { return ceil_div(products_.columns, size_.columns); }
  double multiplications_per_tile() const;

  Products products_;
  TileSize size_;
};

/// How a kernel that is made of tiles runs.
struct TileTasks {
  std::string name;
  const Tiling& tiling;
  int available_threads = 1;
  /// Scratch for each thread, beside its tile's.
  std::size_t buffer_bytes = 0;
  std::int64_t count = tiling.count();
};

/// A kernel that calls `body(call, task, tile, buffer)` for each task.
template <class Body>
Kernel tiled_kernel(const TileTasks& tasks, Body body) {
  const TileSize size = tasks.tiling.size();
  const std::int64_t count = tasks.count;
  const int threads = count > 1 ? tasks.tiling.threads(tasks.available_threads) : 1;
  const std::size_t worker_bytes = tasks.buffer_bytes + Tile::scratch_bytes(size);
  const auto run = [=, buffer_bytes = tasks.buffer_bytes](const KernelCall& call) {
    parallel_for(count, threads, [&](std::int64_t begin, std::int64_t end, int worker) {
      std::byte* const buffer = call.scratch + static_cast<std::size_t>(worker) * worker_bytes;
      Tile tile(size, buffer + buffer_bytes);
      for (std::int64_t task = begin; task < end; ++task)
        body(call, task, tile, reinterpret_cast<double*>(buffer));
    });
  };
  return {.run = run,
          .name = tasks.name + ", " + tile_implementation(),
          .scratch_bytes = worker_bytes * static_cast<std::size_t>(threads)};
}

}  // namespace tarn::cpu
