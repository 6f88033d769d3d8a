// Strided copying on a GPU. A block moves one tile of a box.

#include "core/cuda/divider.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/cuda/families.h"
#include "ops/layout/cuda/interleave.h"
#include "ops/layout/pieces.h"

namespace tarn::gpu {
namespace {

using namespace layout;
using namespace layout::gpu;
using Byte = std::uint8_t;

constexpr int block_size = default_block_size;
/// Several blocks' tiles fit in a multiprocessor's shared memory.
constexpr int tile_bytes = 16 << 10;

/// A place in a tile.
struct Spot {
  int along[tile_rank];

  __device__ bool is_in(const Tile& tile) const {
    return along[cell] < tile.size[cell] && along[across] < tile.size[across] &&
           along[down] < tile.size[down] && along[deep] < tile.size[deep];
  }
  __device__ std::int64_t offset(const Box& box, std::int64_t Extent::* stride) const {
    return along[cell] + along[across] * (box.axes[across].*stride) +
           along[down] * (box.axes[down].*stride) + along[deep] * (box.axes[deep].*stride);
  }
};

/// Numbers the accesses of a whole tile so that neighbouring threads touch neighbouring bytes. Each
/// takes `Step` positions along `Inner`, and the other of `across` and `down` comes after it.
template <TileAxis Inner, int Step>
class Walk {
 public:
  explicit Walk(const Box& box)
      : inner_(box.tile_size[Inner] / Step),
        first_(box.tile_size[first]),
        second_(box.tile_size[down]) {}

  __device__ Spot spot(int number) const {
    Spot spot{};
    const auto peel = [&](const Divider<int>& size) {
      const Division<int> parts = size.divide(number);
      number = parts.quotient;
      return parts.remainder;
    };
    spot.along[Inner] = peel(inner_) * Step;
    spot.along[first] = peel(first_);
    if constexpr (Inner == cell) spot.along[down] = peel(second_);
    spot.along[deep] = number;
    return spot;
  }

 private:
  static constexpr TileAxis first = Inner == across ? down : across;

  Divider<int> inner_, first_, second_;
};

/// For cells that are wide enough to be read where they are, and for fills.
template <int Bytes>
__global__ void __launch_bounds__(block_size)
    copy_cells(const __grid_constant__ DeviceBox box, const Walk<cell, Bytes> walk,
               const Byte* __restrict__ from, Byte* __restrict__ to) {
  const Tile tile = box.own_tile();
  Pack<Byte, Bytes> fill{};
  if (box.route.is_fill && from != nullptr) {
#pragma unroll
    for (int i = 0; i < Bytes; ++i) fill[i] = from[i & (box.element_bytes - 1)];
  }
#pragma unroll 4
  for (int i = 0; i < tile_bytes / Bytes; i += block_size) {
    const Spot spot = walk.spot(i + static_cast<int>(threadIdx.x));
    if (!spot.is_in(tile)) continue;
    Pack<Byte, Bytes> bytes = fill;
    if (!box.route.is_fill)
      bytes = load_pack<Bytes>(from + tile.from_offset + spot.offset(box, &Extent::from_stride));
    store_pack(to + tile.to_offset + spot.offset(box, &Extent::to_stride), bytes);
  }
}

/// An odd pitch spreads a row of the staged tile over the banks of shared memory.
TARN_HOST_DEVICE int pitch_of(const Box& box) { return box.tile_size[down] | 1; }

/// Reads columns and writes rows, `Lanes` cells at a time, with the tile in shared memory between.
template <class T, int Lanes>
__global__ void __launch_bounds__(block_size, Lanes > 1 ? 4 : 3)
    transpose(const __grid_constant__ DeviceBox box, const Walk<down, Lanes> by_columns,
              const Walk<across, Lanes> by_rows, const Byte* __restrict__ from,
              Byte* __restrict__ to) {
  constexpr int accesses = tile_bytes / sizeof(Pack<T, Lanes>);
  // Loads of a thread that are in flight together.
  constexpr int batch = min_of(accesses / block_size, Lanes > 1 ? 4 : 8);
  const int pitch = pitch_of(box);
  const auto staged = [&](const Spot& spot) {
    const int column = spot.along[deep] * box.tile_size[across] + spot.along[across];
    return shared_memory<T>() + column * pitch + spot.along[down];
  };
  const Tile tile = box.own_tile();
#pragma unroll 1
  for (int first = static_cast<int>(threadIdx.x); first < accesses; first += batch * block_size) {
    Pack<T, Lanes> packs[batch] = {};
    T* places[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const Spot spot = by_columns.spot(first + i * block_size);
      const std::int64_t offset = tile.from_offset + spot.offset(box, &Extent::from_stride);
      places[i] = spot.is_in(tile) ? staged(spot) : nullptr;
      if (places[i] != nullptr)
        packs[i] = load_pack<Lanes>(reinterpret_cast<const T*>(from + offset));
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      for (int lane = 0; lane < Lanes && places[i] != nullptr; ++lane)
        places[i][lane] = packs[i][lane];
    }
  }
  __syncthreads();
#pragma unroll 4
  for (int i = 0; i < accesses; i += block_size) {
    const Spot spot = by_rows.spot(i + static_cast<int>(threadIdx.x));
    if (!spot.is_in(tile)) continue;
    Pack<T, Lanes> pack;
    for (int lane = 0; lane < Lanes; ++lane) pack[lane] = staged(spot)[lane * pitch];
    store_pack(reinterpret_cast<T*>(to + tile.to_offset + spot.offset(box, &Extent::to_stride)),
               pack);
  }
}

/// Queues one box between two buffers.
class Mover {
 public:
  Mover(const DeviceBox& box, const KernelCall& call)
      : box_(box),
        from_(box.route.input == Route::no_input ? nullptr : call.input<Byte>(box.route.input)),
        to_(call.output<Byte>(box.route.output)),
        stream_(call.stream) {}

  void queue() const {
    const int word = widest_access(false);
    if (box_.is_transpose() && !box_.route.is_fill && word == box_.axes[cell].size) {
      switch (word) {
        case 1: return queue_transpose<std::uint8_t, 4>();
        case 2: return queue_transpose<std::uint16_t, 8>();
        case 4: return queue_transpose<std::uint32_t, 4>();
        case 8: return queue_transpose<std::uint64_t, 1>();
        default: break;
      }
    }
    switch (word) {
      case 1: return queue_copy<1>();
      case 2: return queue_copy<2>();
      case 4: return queue_copy<4>();
      case 8: return queue_copy<8>();
      default: return queue_copy<pack_bytes>();
    }
  }

 private:
  /// The largest power of two, up to a pack, at which every cell starts and ends; or else every
  /// column of the source and row of the destination.
  int widest_access(bool of_lines) const {
    const std::int64_t bytes = box_.axes[cell].size;
    std::uint64_t bits = pack_bytes | (reinterpret_cast<std::uintptr_t>(to_) + box_.to_offset);
    if (!box_.route.is_fill) bits |= reinterpret_cast<std::uintptr_t>(from_) + box_.from_offset;
    bits |= of_lines ? (box_.axes[across].size | box_.axes[down].size) * bytes : bytes;
    for (int axis = across; axis < box_.rank; ++axis) {
      if (!of_lines || axis != down) bits |= box_.axes[axis].from_stride;
      if (!of_lines || axis != across) bits |= box_.axes[axis].to_stride;
    }
    return static_cast<int>(bits & -bits);
  }

  LaunchShape block_for_each_tile() const { return {.grid = box_.grid(), .block = block_size}; }

  template <int Bytes>
  void queue_copy() const {
    launch(copy_cells<Bytes>, block_for_each_tile(), stream_, box_, Walk<cell, Bytes>(box_), from_,
           to_);
  }

  template <class T, int Lanes>
  void queue_transpose() const {
    if constexpr (Lanes > 1) {
      if (widest_access(true) < static_cast<int>(Lanes * sizeof(T))) return queue_uneven<T>();
    }
    LaunchShape shape = block_for_each_tile();
    shape.shared_bytes = sizeof(T) * box_.tile_size[deep] * box_.tile_size[across] * pitch_of(box_);
    launch(transpose<T, Lanes>, shape, stream_, box_, Walk<down, Lanes>(box_),
           Walk<across, Lanes>(box_), from_, to_);
  }

  /// For a transpose whose columns or rows are not of whole packs.
  template <class T>
  void queue_uneven() const {
    LaunchShape shape = block_for_each_tile();
    shape.shared_bytes = tile_bytes;
    if (is_aligned(from_ + box_.from_offset) && is_aligned(to_ + box_.to_offset)) {
      if (Lines<down>::fit(box_)) {
        return launch(interleave<T>, shape, stream_, box_, Lines<down>(box_), from_, to_);
      }
      if (Lines<across>::fit(box_)) {
        return launch(deinterleave<T>, shape, stream_, box_, Lines<across>(box_), from_, to_);
      }
    }
    queue_transpose<T, 1>();
  }

  const DeviceBox& box_;
  const Byte* from_;
  Byte* to_;
  Stream stream_;
};

Kernel prepare(const Pieces& pieces, const KernelSpec& spec) {
  std::vector<Box> planned = boxes_of(pieces, spec.outputs[0].dtype, spec.requests);
  for (Box& box : planned) cut_into_tiles(box, tile_bytes);
  const std::vector<DeviceBox> boxes(planned.begin(), planned.end());
  const auto run = [boxes](const KernelCall& call) {
    for (const DeviceBox& box : boxes) Mover(box, call).queue();
  };
  return {.run = run, .name = "tiles", .held_bytes = boxes.size() * sizeof(DeviceBox)};
}

}  // namespace

void register_layout(Registry& registry) {
  for (const Op* op : registry.all()) {
    const auto* const pieces_of = op->find<FPieces>();
    if (pieces_of == nullptr) continue;
    registry.at(op->name()).set<FCompute<Gpu>>(preparing_pieces(*pieces_of, prepare));
  }
}

}  // namespace tarn::gpu
