#pragma once

// Transposes with one short axis of any size, such as 3 channels or a plane of 7x7.
//
// On one side a tile is a few long lines. On the other they are interleaved, which makes the whole
// tile one run of memory. So both sides move in whole packs, although the short axis has none.

#include <cstdint>

#include "core/cuda/divider.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/layout/cuda/device_box.h"

namespace tarn::layout::gpu {

using namespace tarn::gpu;

/// The lines of a box that run along the axis `Long`: `down` in the source, `across` in the
/// destination.
template <TileAxis Long>
class Lines {
 public:
  static constexpr TileAxis Short = Long == down ? across : down;
  static constexpr auto line_side = Long == down ? &Extent::from_stride : &Extent::to_stride;
  static constexpr auto run_side = Long == down ? &Extent::to_stride : &Extent::from_stride;

  /// Whether a transposing box has such lines, and all of them and all runs are of whole packs.
  static bool fit(const Box& box) {
    const std::int64_t cell_bytes = box.axes[cell].size;
    const Extent& along = box.axes[Long];
    std::int64_t bits = along.size * cell_bytes | box.axes[Short].*line_side;
    for (int axis = deep; axis < box.rank; ++axis) {
      bits |= box.axes[axis].from_stride | box.axes[axis].to_stride;
    }
    const bool is_one_run = along.*run_side == box.tile_size[Short] * cell_bytes &&
                            box.tiles[Short] == 1 &&
                            (box.tile_size[deep] == 1 ||
                             box.axes[deep].*run_side == box.tile_size[Long] * (along.*run_side));
    return is_one_run && bits % pack_bytes == 0 && box.tile_size[Long] * cell_bytes >= piece_bytes;
  }

  explicit Lines(const Box& box)
      : count_(box.tile_size[Short]),
        pieces_(ceil_div<std::int64_t>(box.tile_size[Long] * box.axes[cell].size, piece_bytes)) {}

  /// One pack of a line.
  struct Part {
    bool exists;
    /// In bytes from the tile's corner.
    std::int64_t offset;
    /// Of its first cell in the run. The others follow `count()` apart.
    int place;
  };

  __device__ int count() const { return count_.divisor(); }
  __device__ int parts(const Tile& tile) const {
    return tile.size[deep] * pieces_.divisor() * count() * piece_packs;
  }

  template <class T>
  __device__ Part part(const Box& box, const Tile& tile, unsigned number) const {
    const auto [rest, line] = count_.divide(static_cast<int>(number / piece_packs));
    const auto [matrix, piece] = pieces_.divide(rest);
    const int first = (piece * piece_packs + static_cast<int>(number % piece_packs)) * lanes_of<T>;
    return {matrix < tile.size[deep] && first < tile.size[Long],
            matrix * (box.axes[deep].*line_side) + line * (box.axes[Short].*line_side) +
                first * static_cast<int>(sizeof(T)),
            (matrix * tile.size[Long] + first) * count() + line};
  }

 private:
  /// A warp takes a piece of each of several lines, which spreads it over the banks of shared
  /// memory.
  static constexpr int piece_packs = 8;
  static constexpr int piece_bytes = piece_packs * pack_bytes;

  Divider<int> count_, pieces_;
};

/// Loads of a thread that are in flight together.
inline constexpr int pack_batch = 4;

/// Copies a tile's run to or from shared memory.
template <class T>
__device__ void copy_run(const Tile& tile, const T* from, T* to) {
  constexpr int step = default_block_size * lanes_of<T>;
  const int end = tile.size[deep] * tile.size[across] * tile.size[down];
#pragma unroll 1
  for (int at = static_cast<int>(threadIdx.x) * lanes_of<T>; at < end; at += pack_batch * step) {
    uint4 packs[pack_batch] = {};
#pragma unroll
    for (int i = 0; i < pack_batch; ++i) {
      if (at + i * step < end)
        packs[i] = bits_as<uint4>(load_pack<lanes_of<T>>(from + at + i * step));
    }
#pragma unroll
    for (int i = 0; i < pack_batch; ++i) {
      if (at + i * step < end) store_pack(to + at + i * step, bits_as<Pack<T>>(packs[i]));
    }
  }
}

template <class T>
__global__ void __launch_bounds__(default_block_size, 4)
    interleave(const __grid_constant__ DeviceBox box, const Lines<down> lines,
               const std::uint8_t* __restrict__ from, std::uint8_t* __restrict__ to) {
  T* const run = shared_memory<T>();
  const Tile tile = box.own_tile();
#pragma unroll 1
  for (int first = static_cast<int>(threadIdx.x); first < lines.parts(tile);
       first += pack_batch * default_block_size) {
    uint4 packs[pack_batch] = {};
    Lines<down>::Part parts[pack_batch];
#pragma unroll
    for (int i = 0; i < pack_batch; ++i) {
      parts[i] = lines.part<T>(box, tile, first + i * default_block_size);
      if (!parts[i].exists) continue;
      packs[i] = bits_as<uint4>(load_pack<pack_bytes>(from + tile.from_offset + parts[i].offset));
    }
#pragma unroll
    for (int i = 0; i < pack_batch; ++i) {
      if (!parts[i].exists) continue;
      const auto pack = bits_as<Pack<T>>(packs[i]);
#pragma unroll
      for (int lane = 0; lane < lanes_of<T>; ++lane) {
        run[parts[i].place + lane * lines.count()] = pack[lane];
      }
    }
  }
  __syncthreads();
  copy_run(tile, run, reinterpret_cast<T*>(to + tile.to_offset));
}

template <class T>
__global__ void __launch_bounds__(default_block_size, 4)
    deinterleave(const __grid_constant__ DeviceBox box, const Lines<across> lines,
                 const std::uint8_t* __restrict__ from, std::uint8_t* __restrict__ to) {
  T* const run = shared_memory<T>();
  const Tile tile = box.own_tile();
  copy_run(tile, reinterpret_cast<const T*>(from + tile.from_offset), run);
  __syncthreads();
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < lines.parts(tile); i += default_block_size) {
    const auto part = lines.part<T>(box, tile, i);
    if (!part.exists) continue;
    Pack<T> pack;
#pragma unroll
    for (int lane = 0; lane < lanes_of<T>; ++lane)
      pack[lane] = run[part.place + lane * lines.count()];
    store_pack(reinterpret_cast<T*>(to + tile.to_offset + part.offset), pack);
  }
}

}  // namespace tarn::layout::gpu
