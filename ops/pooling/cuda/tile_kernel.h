#pragma once

// The kernel for windows that fit in shared memory. A block stages a box of sources there, and
// pools it in one sweep for each axis, so a window costs the sum of its sides, not their product.

#include "core/cuda/launch.h"
#include "ops/pooling/cuda/rule.h"

namespace tarn::pooling::gpu {

/// Items in shared memory, word by word, so that neighbouring threads use different banks.
template <class Item>
struct SharedArray {
  using Words = tarn::gpu::detail::Words<Item>;
  static constexpr int word_count = sizeof(Item) / alignof(Item);

  std::byte* memory;
  int size;

  __device__ __forceinline__ typename Words::Word& word(int index, int item) const {
    return reinterpret_cast<typename Words::Word*>(memory)[index * size + item];
  }

  __device__ __forceinline__ Item get(int item) const {
    Words words;
#pragma unroll
    for (int i = 0; i < word_count; ++i) words.words[i] = word(i, item);
    return bits_as<Item>(words);
  }

  __device__ __forceinline__ void set(int item, const Item& value) const {
    const auto words = bits_as<Words>(value);
#pragma unroll
    for (int i = 0; i < word_count; ++i) word(i, item) = words.words[i];
  }
};

__device__ __forceinline__ unsigned offset_of(const Side& side, const Point& point) {
  unsigned offset = 0;
#pragma unroll
  for (int axis = 0; axis < tile_rank; ++axis) offset += point.along[axis] * side.strides[axis];
  return offset;
}

/// The work of one block.
template <class R>
class Tile {
 public:
  __device__ __forceinline__ Tile(const Tiling& tiling, const R& rule, bool is_packed)
      : tiling_(tiling), rule_(rule), is_packed_(is_packed), memory_(shared_memory<std::byte>()) {
    const Point tile = point_in(tiling.tiles, static_cast<int>(blockIdx.x));
#pragma unroll
    for (int axis = 0; axis < tile_rank; ++axis) {
      first_target_.along[axis] = tile.along[axis] * tiling.target.box[axis].divisor();
    }
    first_source_ = first_target_;
#pragma unroll
    for (int i = 0; i < 3; ++i) first_source_.along[first_spatial + i] = first_source_along(i);
  }

  __device__ __forceinline__ void run() const {
    fill_tables();
    if (!is_forward && rule_.counts_taps()) __syncthreads();
    is_packed_ ? stage<true>() : stage<false>();
    __syncthreads();

    using Staged = typename R::Staged;
    using Stored = typename R::Stored;
    // Spelled out, because a kernel reads its parameters faster from places that are constants.
    std::byte* from = memory_;
    if (tiling_.sweep_count > 1) {
      from += tiling_.second_buffer;
      carry<Staged>(tiling_.early_sweeps[0], memory_, from);
    } else if (!std::is_same_v<Staged, Stored>) {
      return finish<Staged>(from);
    }
    if (tiling_.sweep_count > 2) {
      carry<Stored>(tiling_.early_sweeps[1], from, memory_);
      from = memory_;
    }
    finish<Stored>(from);
  }

 private:
  using State = typename R::State;
  using Real = typename R::Real;
  using Where = Place<unsigned, R::lanes>;
  static constexpr bool is_forward = R::direction == Direction::forward;

  __device__ __forceinline__ int first_source_along(int spatial) const {
    const TileAxis& axis = tiling_.axes[spatial];
    const int scaled = first_target_.along[first_spatial + spatial] * axis.scale + axis.shift;
    return min_of(axis.divider.quotient(max_of(scaled, 0)), axis.last_start);
  }

  __device__ __forceinline__ TileSpan* spans() const {
    return reinterpret_cast<TileSpan*>(memory_ + tiling_.spans);
  }

  __device__ __forceinline__ int* tap_counts() const {
    return reinterpret_cast<int*>(memory_ + tiling_.tap_counts);
  }

  __device__ __forceinline__ static int spatial_part(const Point& point, int spatial) {
    const int* const along = point.along + first_spatial;
    return spatial == 0 ? along[0] : spatial == 1 ? along[1] : along[2];
  }

  /// Works out the windows once for the block, which keeps all divisions out of the sweeps.
  __device__ __forceinline__ void fill_tables() const {
    const TileAxis* const axes = tiling_.axes;
    // The last warps have the least to stage.
    const int first = static_cast<int>(blockDim.x - 1 - threadIdx.x);
#pragma unroll 1
    for (int entry = first; entry < tiling_.span_entries; entry += blockDim.x) {
      const int spatial = (entry >= axes[1].first_span) + (entry >= axes[2].first_span);
      spans()[entry] = span_at(spatial, entry - axes[spatial].first_span);
    }
    if (!rule_.counts_taps()) return;
    const Point& first_output = is_forward ? first_target_ : first_source_;
#pragma unroll 1
    for (int entry = first; entry < tiling_.count_entries; entry += blockDim.x) {
      const int spatial = (entry >= axes[1].first_count) + (entry >= axes[2].first_count);
      const int output = spatial_part(first_output, spatial) + entry - axes[spatial].first_count;
      const Window<int> window = axes[spatial].axis.window(output);
      tap_counts()[entry] = tiling_.count_include_pad ? window.padded_taps : window.taps();
    }
  }

  __device__ __forceinline__ TileSpan span_at(int spatial, int index) const {
    const TileAxis& tile_axis = tiling_.axes[spatial];
    const BasicAxis<int>& axis = tile_axis.axis;
    const int target = spatial_part(first_target_, spatial) + index;
    if (target >= target_count(R::direction, axis)) return {};
    const Span<int> span = span_of<R::direction>(axis, tile_axis.step, target);
    if (span.count == 0) return {};
    const int begin = span.first - spatial_part(first_source_, spatial);
    const int end = begin + (span.count - 1) * tile_axis.step + 1;
    const int digit = R::uses_digits ? digit_of(axis, is_forward ? span.first : target) : 0;
    return {static_cast<std::uint16_t>(begin * tile_axis.width),
            static_cast<std::uint16_t>(end * tile_axis.width),
            static_cast<std::uint16_t>(digit * tile_axis.digit_weight)};
  }

  /// The counted taps of the output at a point of the box.
  __device__ __forceinline__ Real taps_at(const Point& point) const {
    int taps = 1;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      taps *= tap_counts()[tiling_.axes[i].first_count + point.along[first_spatial + i]];
    }
    return static_cast<Real>(taps);
  }

  /// Each thread starts several loads before it waits for the first.
  template <bool IsPacked>
  __device__ __forceinline__ void stage() const {
    constexpr int batch = R::loads_in_flight;
    const Side& side = tiling_.source;
    const SharedArray<typename R::Staged> staged{memory_, tiling_.staged_items};
    const unsigned base = offset_of(side, first_source_);
    const int lane = threadIdx.x % warp_size;
#pragma unroll 1
    for (int first = (threadIdx.x - lane) * batch + lane; first < side.box_items;
         first += blockDim.x * batch) {
      const auto point_of = [&](int i) {
        return point_in(side.box, min_of(first + i * warp_size, side.box_items - 1));
      };
      const auto place_of = [&](int i) -> Where {
        const unsigned offset = base + offset_of(side, point_of(i));
        if (IsPacked) return {min_of(offset, side.elements - R::lanes)};
        return {offset, false, side.lane_stride, side.elements - 1};
      };
      decltype(rule_.load(place_of(0))) loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) loaded[i] = rule_.load(place_of(i));
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const auto item = rule_.stage(loaded[i], place_of(i), [&] { return taps_at(point_of(i)); });
        staged.set(first + i * warp_size, item);
      }
    }
  }

  /// A sweep whose results stay in shared memory.
  template <class From>
  __device__ __forceinline__ void carry(const Sweep& sweep, std::byte* from, std::byte* to) const {
    const SharedArray<typename R::Stored> results{to, sweep.target_items};
    run_sweep<From>(sweep, from, [&](int item, const State& state) {
      results.set(item, recast<typename R::Stored>(state));
    });
    __syncthreads();
  }

  /// The last sweep, whose results go to the target tensor.
  template <class From>
  __device__ __forceinline__ void finish(std::byte* from) const {
    const Side& side = tiling_.target;
    const unsigned base = offset_of(side, first_target_);
    run_sweep<From>(tiling_.last_sweep, from, [&](int item, const State& state) {
      const Point point = point_in(side.box, item);
      bool is_inside = true;
#pragma unroll
      for (int axis = 0; axis < tile_rank; ++axis) {
        is_inside &= point.along[axis] < side.sizes[axis] - first_target_.along[axis];
      }
      if (!is_inside) return;
      const int lane_position = tiling_.lanes_over_groups
                                    ? first_target_.along[group_axis] + point.along[group_axis]
                                    : first_target_.along[column_axis] + point.along[column_axis];
      const Where place{base + offset_of(side, point),
                        is_packed_,
                        side.lane_stride,
                        side.elements - 1,
                        tiling_.lane_step,
                        tiling_.lane_limit - lane_position};
      rule_.store(place, state, [&] { return taps_at(point); });
    });
  }

  template <class From, class Emit>
  __device__ __forceinline__ void run_sweep(const Sweep& sweep, std::byte* from,
                                            const Emit& emit) const {
    const SharedArray<From> sources{from, sweep.source_items};
    const TileSpan* const table = spans() + sweep.first_span;
#pragma unroll 1
    for (int thread = threadIdx.x; thread < sweep.threads; thread += blockDim.x) {
      const auto [row, across] = sweep.width.divide(thread);
      const auto [line, strip] = sweep.strips.divide(row);
      const int line_start = line * sweep.line_sources + across;
      const auto read = [&](int offset) { return recast<State>(sources.get(line_start + offset)); };
      if (R::shares_taps && sweep.strip > 1) {
        const int first_item = line * sweep.targets * sweep.width.divisor() + across;
        fold_strip(sweep, table, strip * sweep.strip, read, [&](int target, const State& state) {
          emit(first_item + target * sweep.width.divisor(), state);
        });
      } else {
        const TileSpan span = table[strip];
        emit(thread, span.begin < span.end ? fold(sweep, span, read) : rule_.of_empty_window());
      }
    }
  }

  /// The span must not be empty.
  template <class Read>
  __device__ __forceinline__ State fold(const Sweep& sweep, TileSpan span, const Read& read) const {
    Digit<unsigned> digit{span.digit, sweep.digit_weight};
    State state = rule_.through(read(span.begin), digit);
#pragma unroll 1
    for (int offset = span.begin + sweep.step; offset < span.end; offset += sweep.step) {
      if (is_forward) digit.advance(sweep.digit_period);
      rule_.merge(state, rule_.through(read(offset), digit));
    }
    return state;
  }

  /// Wide windows overlap in most of their taps, so a strip of them folds the common part once.
  template <class Read, class Emit>
  __device__ __forceinline__ void fold_strip(const Sweep& sweep, const TileSpan* table, int first,
                                             const Read& read, const Emit& emit) const {
    const int last = min_of(first + sweep.strip, sweep.targets) - 1;
    TileSpan common{table[last].begin, min_of(table[first].end, table[last].end), 0};
    const bool has_common = common.begin < common.end;
    const State shared = has_common ? fold(sweep, common, read) : rule_.identity();
    if (!has_common) common = {};
#pragma unroll 1
    for (int target = first; target <= last; ++target) {
      const TileSpan span = table[target];
      State state = span.begin < span.end ? shared : rule_.of_empty_window();
#pragma unroll 1
      for (int offset = span.begin; offset < common.begin; offset += sweep.step) {
        rule_.merge(state, read(offset));
      }
#pragma unroll 1
      for (int offset = max_of(span.begin, common.end); offset < span.end; offset += sweep.step) {
        rule_.merge(state, read(offset));
      }
      emit(target, state);
    }
  }

  const Tiling& tiling_;
  const R& rule_;
  bool is_packed_;
  std::byte* memory_;
  Point first_target_;
  Point first_source_;
};

template <class R>
__global__ void __launch_bounds__(tile_block_size, 2)
    pool_tiles(const __grid_constant__ Tiling tiling, const __grid_constant__ R rule,
               bool is_packed) {
  Tile<R>(tiling, rule, is_packed).run();
}

template <class R>
void launch_tiled(const Tiling& tiling, const Operands& operands, Stream stream) {
  const bool is_packed = tiling.lanes_adjoin && operands.are_aligned();
  launch(pool_tiles<R>, {tiling.blocks, tiling.block_size, tiling.shared_bytes}, stream, tiling,
         R(operands), is_packed);
}

}  // namespace tarn::pooling::gpu
