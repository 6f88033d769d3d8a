#pragma once

// How the tiled kernel cuts a problem into blocks.
//
// It sees a tensor as [group, depth, height, width, column] of packs. The lanes of a pack are
// neighbours along `inner` where that is a multiple of the lane count, as it usually is with
// channels last. Otherwise the lanes are equal slabs of `outer` or of `inner`, so that neighbouring
// threads still touch neighbouring elements.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/cuda/divider.h"
#include "ops/pooling/cuda/spans.h"

namespace tarn::pooling::gpu {

inline constexpr int tile_block_size = 256;

/// What a rule needs of a tile.
struct Footprint {
  Direction direction;
  int lanes;
  int loads_in_flight;
  int staged_bytes;
  int stored_bytes;
  bool shares_taps;
};

/// A Divider in one multiplication, for numbers below 2^15.
class ShortDivider {
 public:
  ShortDivider() = default;
  explicit ShortDivider(int divisor)
      : negated_(-divisor), multiplier_(ceil_div(1U << 31, static_cast<unsigned>(divisor))) {}

  TARN_HOST_DEVICE int divisor() const { return -negated_; }

  __device__ tarn::gpu::Division<int> divide(int dividend) const {
    const auto whole =
        static_cast<int>(tarn::gpu::high_product(2 * static_cast<unsigned>(dividend), multiplier_));
    return {whole, dividend + whole * negated_};
  }

 private:
  int negated_ = -1;
  unsigned multiplier_ = 1U << 31;
};

/// The sources or the targets: the whole tensor, and a tile's box in it.
struct Side {
  int sizes[tile_rank];
  unsigned strides[tile_rank];
  unsigned lane_stride;
  unsigned elements;
  ShortDivider box[tile_rank];
  int box_items;
};

/// A target's sources in one sweep, as offsets in their line, with the digit of the input cell
/// that is the target or its first source.
struct alignas(8) TileSpan {
  std::uint16_t begin;
  std::uint16_t end;
  std::uint16_t digit;
};

/// One spatial axis of a tile.
struct TileAxis {
  BasicAxis<int> axis;
  int step;
  unsigned digit_weight;
  /// A tile whose first target is `t` has no source before `(t * scale + shift) / divider`.
  int scale;
  int shift;
  tarn::gpu::Divider<int> divider;
  /// A box of sources starts here at the latest, so that it ends inside the tensor.
  int last_start;
  /// The packs between neighbours along this axis, at the time of its sweep.
  int width;
  /// Where its entries start among the block's spans and among its tap counts.
  int first_span;
  int first_count;
};

/// Pooling along one axis: from [line, sources, width] to [line, targets, width].
struct Sweep {
  int line_sources;
  int targets;
  ShortDivider width;
  /// How many neighbouring targets a thread takes, and how many such strips a line has.
  int strip;
  ShortDivider strips;
  int threads;
  int source_items;
  int target_items;
  int step;
  int first_span;
  unsigned digit_weight;
  unsigned digit_period;
};

struct Tiling {
  Side source;
  Side target;
  TileAxis axes[3];
  bool count_include_pad;

  /// Whether the lanes are neighbours, which makes them packed if every pointer is aligned.
  bool lanes_adjoin;
  /// Otherwise lane `l` at position `i` of this axis exists if `i + l * lane_step < lane_limit`.
  bool lanes_over_groups;
  int lane_step;
  int lane_limit;

  Sweep early_sweeps[2];
  Sweep last_sweep;
  int sweep_count;
  int span_entries;
  int count_entries;

  tarn::gpu::Divider<int> tiles[tile_rank];
  unsigned blocks;
  unsigned block_size;
  int staged_items;
  /// Shared memory has the sources first, and then these, at offsets in bytes.
  unsigned second_buffer;
  unsigned spans;
  unsigned tap_counts;
  unsigned shared_bytes;
};

/// Empty if a window does not fit in shared memory, or an offset does not fit in 32 bits.
std::optional<Tiling> plan_tiles(const Geometry& geometry, const Footprint& footprint,
                                 int multiprocessors);

}  // namespace tarn::pooling::gpu
