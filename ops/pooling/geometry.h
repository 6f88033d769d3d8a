#pragma once

// Where pooling's windows lie. It is plain data with inline functions, so that the kernels of every
// device read the same geometry.

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/core/dtype.h"
#include "tarn/ops/pool_options.h"

namespace tarn::pooling {

/// One window along one axis. Tap `t` lies at `origin + t * dilation`.
template <class Index>
struct Window {
  Index origin;
  /// Taps from `first_tap` up to `end_tap` are inside the input; they are equal if none is.
  Index first_tap;
  Index end_tap;
  /// Taps inside the input or its padding, but not those that overhang the padding.
  Index padded_taps;

  TARN_HOST_DEVICE Index taps() const { return end_tap - first_tap; }
};

/// Half-open; empty if `end <= begin`.
template <class Index>
struct Range {
  Index begin;
  Index end;

  TARN_HOST_DEVICE Index size() const { return max_of<Index>(end - begin, 0); }
};

/// One spatial axis, with the convention already turned into sizes and pads.
template <class Index>
struct BasicAxis {
  Index in = 1;
  Index out = 1;
  /// For an adaptive axis, the most taps that any window has.
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_begin = 0;
  Index pad_end = 0;
  /// Set only if the windows are uneven: even ones are described by a kernel and a stride.
  bool adaptive = false;

  /// The input cells that a negative end pad leaves.
  TARN_HOST_DEVICE Index kept() const { return max_of<Index>(in + min_of<Index>(pad_end, 0), 0); }
  TARN_HOST_DEVICE Index extent() const { return dilation * (kernel - 1) + 1; }

  /// Whether there is one window, and it is the whole axis.
  TARN_HOST_DEVICE bool is_global() const {
    return out == 1 && kernel == in && dilation == 1 && pad_begin == 0 && pad_end >= 0;
  }

  /// Whether each window is just the input cell at its own place.
  TARN_HOST_DEVICE bool is_identity() const {
    return !adaptive && kernel == 1 && in == out && pad_begin == 0 && pad_end >= 0 &&
           (stride == 1 || out == 1);
  }

  TARN_HOST_DEVICE Index origin(Index output) const {
    return adaptive ? output * in / out : output * stride - pad_begin;
  }

  TARN_HOST_DEVICE Window<Index> window(Index output) const {
    const Index start = origin(output);
    if (adaptive) {
      const Index taps = ceil_div<Index>((output + 1) * in, out) - start;
      return {start, 0, taps, taps};
    }
    const Index first = taps_before(start, 0);
    return {start, first, max_of(first, taps_before(start, kept())),
            taps_before(start, in + pad_end)};
  }

  /// The outputs whose windows span an input cell. With dilation, some of them step over it.
  TARN_HOST_DEVICE Range<Index> outputs_over(Index cell) const {
    if (adaptive) return {cell * out / in, ceil_div<Index>((cell + 1) * out, in)};
    if (cell >= kept()) return {0, 0};
    const Index padded = cell + pad_begin;
    return {max_of<Index>(ceil_div<Index>(padded - extent() + 1, stride), 0),
            min_of<Index>(padded / stride + 1, out)};
  }

  /// The same axis in a narrower integer, for a problem that fits it.
  template <class Narrow>
  TARN_HOST_DEVICE BasicAxis<Narrow> as() const {
    return {Narrow(in),       Narrow(out),       Narrow(kernel),  Narrow(stride),
            Narrow(dilation), Narrow(pad_begin), Narrow(pad_end), adaptive};
  }

 private:
  TARN_HOST_DEVICE Index taps_before(Index start, Index position) const {
    const Index distance = max_of<Index>(position - start, 0);
    return min_of(dilation == 1 ? distance : ceil_div(distance, dilation), kernel);
  }
};

using Axis = BasicAxis<std::int64_t>;

/// Which (n, c) each pair of an outer and an inner position is. Indices and tails need it.
struct ChannelMap {
  /// One axis in memory that is not spatial, and how far a step along it moves n and c.
  struct Part {
    std::int64_t size = 1;
    std::int64_t batch_step = 0;
    std::int64_t channel_step = 0;
  };

  /// In memory order, so together they span `outer * inner`.
  Part parts[4];
  std::int64_t batch = 1;
  std::int64_t channels = 1;

  /// `n * channels + c` at `outer_index * inner + inner_index`, or -1 in the tail of a block.
  TARN_HOST_DEVICE std::int64_t plane(std::int64_t position) const {
    std::int64_t n = 0;
    std::int64_t c = 0;
    for (int i = 3; i >= 0; --i) {
      const std::int64_t along = position % parts[i].size;
      position /= parts[i].size;
      n += along * parts[i].batch_step;
      c += along * parts[i].channel_step;
    }
    return n < batch && c < channels ? n * channels + c : -1;
  }
};

/// A pooling problem as kernels see it: every tensor is [outer, depth, height, width, inner], and
/// missing spatial axes come first, with size 1.
struct Geometry {
  PoolType type = PoolType::max;
  DType dtype = DType::float32;
  std::int64_t outer = 1;
  std::int64_t inner = 1;
  Axis axes[3];
  ChannelMap channel_map;

  bool count_include_pad = true;
  /// 0 if the divisor of `avg` is a count of taps.
  std::int64_t divisor_override = 0;
  /// Signed `lp` with p of 1 arrives as `sum`.
  double p = 2;
  /// The one other signed form that differs, for squares have no sign.
  bool has_signed_cubes = false;
  bool column_major_indices = false;

  TARN_HOST_DEVICE std::int64_t input_cells() const { return axes[0].in * axes[1].in * axes[2].in; }
  TARN_HOST_DEVICE std::int64_t output_cells() const {
    return axes[0].out * axes[1].out * axes[2].out;
  }
  TARN_HOST_DEVICE std::int64_t input_size() const { return outer * input_cells() * inner; }
  TARN_HOST_DEVICE std::int64_t output_size() const { return outer * output_cells() * inner; }
  TARN_HOST_DEVICE std::int64_t window_taps() const {
    return axes[0].kernel * axes[1].kernel * axes[2].kernel;
  }

  /// Whether a blocked layout has lanes past the logical sizes. They must come out as zero, in
  /// values, indices and gradients, whatever the inputs hold there.
  TARN_HOST_DEVICE bool has_tail() const {
    return outer * inner != channel_map.batch * channel_map.channels;
  }

  /// The bytes in which `max` records each output's choice: enough for every tap of a window and
  /// one more value for "none". What the number means is up to each device.
  TARN_HOST_DEVICE int choice_bytes() const {
    const std::int64_t taps = window_taps();
    return taps <= 0xFF ? 1 : taps <= 0xFFFF ? 2 : taps <= 0x7FFFFFFF ? 4 : 8;
  }

  std::size_t workspace_bytes() const {
    return static_cast<std::size_t>(output_size() * choice_bytes());
  }

  /// What one axis contributes to the divisor of `avg`, which is the product over the axes.
  template <class Index>
  TARN_HOST_DEVICE Index counted_taps(const Window<Index>& window) const {
    return count_include_pad ? window.padded_taps : window.taps();
  }

  /// Whether each of these outputs counts the axis's whole kernel toward its divisor.
  bool counts_every_tap(const Axis& axis, const Range<std::int64_t>& outputs) const {
    return !axis.adaptive && counted_taps(axis.window(outputs.begin)) == axis.kernel &&
           counted_taps(axis.window(outputs.end - 1)) == axis.kernel;
  }

  /// The divisor of `avg` if all windows have the same, and otherwise 0.
  std::int64_t common_divisor() const {
    if (divisor_override != 0) return divisor_override;
    for (const Axis& axis : axes) {
      if (!counts_every_tap(axis, {0, axis.out})) return 0;
    }
    return window_taps();
  }

  /// The index that `max` reports for a cell of the plane `n * channels + c`.
  TARN_HOST_DEVICE std::int64_t index_of(std::int64_t plane, std::int64_t d, std::int64_t h,
                                         std::int64_t w) const {
    const std::int64_t cell = column_major_indices ? (w * axes[1].in + h) * axes[0].in + d
                                                   : (d * axes[1].in + h) * axes[2].in + w;
    return plane * input_cells() + cell;
  }
};

}  // namespace tarn::pooling
