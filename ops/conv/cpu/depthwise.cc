// A block is a few neighbouring outputs of one row, for one vector of channels. It loads each input
// of a row once, and uses it for every output and tap that meet there.

#include "ops/conv/cpu/depthwise.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu/depthwise.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/matmul/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

using conv_plan::Plan;

template <int Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
#pragma GCC unroll 32
  for (int i = 0; i < Count; ++i) body(i);
}

/// A vector of channels that are the same in x and y. The last one overlaps the one before it.
struct WholeVector {
  HWY_INLINE WholeVector(const Plan& plan, std::int64_t channel)
      : first(std::min(channel, plan.groups - lanes)), repeated(channel - first), source(first) {}

  HWY_INLINE Vector input(const float* from) const { return load(from); }
  static HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
  static HWY_INLINE void store(Vector v, float* to) { hn::StoreU(v, Floats(), to); }

  static constexpr std::int64_t count = lanes;
  std::int64_t first;
  /// How many lanes belong to the vector before.
  std::int64_t repeated;
  /// The first input channel.
  std::int64_t source;
};

/// The same for fewer channels than a vector has, or for several filters on each input channel.
struct SpreadVector {
  HWY_INLINE SpreadVector(const Plan& plan, std::int64_t channel)
      : count(std::min(lanes, plan.groups * plan.out_channels - channel)),
        first(channel),
        source(channel / plan.out_channels),
        sources_(plan.groups - source) {
    std::int64_t filter = channel % plan.out_channels;
    for (std::int32_t lane = 0, pick = 0; lane < lanes; ++lane) {
      picks_[lane] = pick;
      if (++filter == plan.out_channels) filter = 0, ++pick;
    }
  }

  HWY_INLINE Vector input(const float* from) const {
    return hn::TableLookupLanes(load_up_to(from, sources_), hn::SetTableIndices(Floats(), picks_));
  }
  HWY_INLINE Vector load(const float* from) const { return load_up_to(from, count); }
  HWY_INLINE void store(Vector v, float* to) const { store_up_to(v, to, count); }

  static constexpr std::int64_t repeated = 0;
  std::int64_t count;
  std::int64_t first;
  std::int64_t source;

 private:
  std::int64_t sources_;
  std::int32_t picks_[lanes];
};

/// For a block whose vector is not all its own. `sums` has a vector for each cell.
HWY_NOINLINE void store_part(const float* sums, std::int64_t cells, std::int64_t count, float* y,
                             std::int64_t y_cell_step, const Epilogue& epilogue) {
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    const Vector v = load_up_to(sums + cell * lanes, count);
    store_up_to(finished(v, epilogue, cell, 0, count), y + cell * y_cell_step, count);
  }
}

/// Blocks of `Cells` outputs. With one tap at a time, they take any kernel, stride and dilation.
template <int Taps, int Stride, int Cells, class Channels = WholeVector>
class Blocks {
 public:
  static HWY_FLATTEN void convolve(const Plan& plan, const DepthwiseRows& rows,
                                   const float* weights, float* y, std::int64_t y_cell_step,
                                   const Epilogue& epilogue) {
    const Blocks blocks(plan);
    blocks.for_each(plan, rows, [&](const Block& block, const Channels& channels) HWY_ATTR {
      Vector sums[Cells];
      unrolled<Cells>([&](int cell) HWY_ATTR { sums[cell] = hn::Zero(Floats()); });
      blocks.for_each_line(block, channels, [&](const Line& line) HWY_ATTR {
        Vector filter[Taps];
        unrolled<Taps>([&](int tap) HWY_ATTR {
          filter[tap] = channels.load(weights + line.weights + tap * blocks.channels_);
        });
        blocks.for_each_product(line, channels, [&](Vector x, int cell, int tap) HWY_ATTR {
          sums[cell] = hn::MulAdd(x, filter[tap], sums[cell]);
        });
      });
      const std::int64_t own = channels.first + channels.repeated;
      store(sums, block.cells, channels, y + block.cell * y_cell_step + own, y_cell_step,
            epilogue.from(block.cell, own));
    });
  }

  static HWY_FLATTEN void add_weight_gradient(const Plan& plan, const DepthwiseRows& rows,
                                              const float* dy, float* totals) {
    const Blocks blocks(plan);
    const Floats d;
    blocks.for_each(plan, rows, [&](const Block& block, const Channels& channels) HWY_ATTR {
      Vector seeds[Cells];
      unrolled<Cells>([&](int cell) HWY_ATTR {
        const std::int64_t at = (block.cell + cell) * blocks.channels_ + channels.first;
        seeds[cell] = cell < block.cells ? channels.load(dy + at) : hn::Zero(d);
      });
      const auto repeats = hn::FirstN(d, static_cast<std::size_t>(channels.repeated));
      blocks.for_each_line(block, channels, [&](const Line& line) HWY_ATTR {
        Vector sums[Taps];
        unrolled<Taps>([&](int tap) HWY_ATTR { sums[tap] = hn::Zero(d); });
        blocks.for_each_product(line, channels, [&](Vector x, int cell, int tap) HWY_ATTR {
          sums[tap] = hn::MulAdd(x, seeds[cell], sums[tap]);
        });
        unrolled<Taps>([&](int tap) HWY_ATTR {
          float* const total = totals + line.weights + tap * blocks.channels_;
          channels.store(channels.load(total) + hn::IfThenZeroElse(repeats, sums[tap]), total);
        });
      });
    });
  }

 private:
  struct Block {
    /// The first of the input rows under it, and the number of that row's first tap.
    const float* x = nullptr;
    std::int64_t tap = 0;
    std::int64_t planes = 0;
    std::int64_t rows = 0;
    /// Where its first window starts in an input row, in elements. It may be in the padding.
    std::int64_t origin = 0;
    /// Counted from the first of all the rows.
    std::int64_t cell = 0;
    std::int64_t cells = 0;
  };

  /// `Taps` taps of a block, in one input row.
  struct Line {
    const float* x;
    std::int64_t origin;
    std::int64_t weights;
  };

  explicit Blocks(const Plan& plan)
      : channels_(plan.groups * plan.out_channels),
        width_(plan.axes[2].kernel),
        plane_taps_(plan.axes[1].kernel * width_),
        limit_(plan.axes[2].kept() * plan.groups),
        load_step_(plan.groups * (Taps == 1 ? plan.axes[2].stride : 1)),
        tap_step_(plan.groups * plan.axes[2].dilation),
        row_step_(plan.groups * plan.axes[2].in * plan.axes[1].dilation),
        plane_step_(plan.groups * plan.axes[2].in * plan.axes[1].in * plan.axes[0].dilation) {}

  template <class Body>
  HWY_INLINE void for_each(const Plan& plan, const DepthwiseRows& rows, const Body& body) const {
    const auto& [depth, height, width] = plan.axes;
    const auto planes = depth.window(rows.plane);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      const auto lines = height.window(row);
      Block block;
      if (planes.taps() > 0 && lines.taps() > 0) {
        const std::int64_t line = (planes.origin + planes.first_tap * depth.dilation) * height.in +
                                  lines.origin + lines.first_tap * height.dilation;
        block = {rows.x + line * width.in * plan.groups,
                 planes.first_tap * plane_taps_ + lines.first_tap * width_, planes.taps(),
                 lines.taps()};
      }
      for (std::int64_t column = 0; column < width.out; column += Cells) {
        block.origin = (column * width.stride - width.pad_begin) * plan.groups;
        block.cell = (row - rows.begin) * width.out + column;
        block.cells = width.out - column;
        for (std::int64_t channel = 0; channel < channels_; channel += lanes) {
          body(block, Channels(plan, channel));
        }
      }
    }
  }

  template <class Body>
  HWY_INLINE void for_each_line(const Block& block, const Channels& channels,
                                const Body& body) const {
    for (std::int64_t plane = 0; plane < block.planes; ++plane) {
      for (std::int64_t row = 0; row < block.rows; ++row) {
        const float* const x = block.x + plane * plane_step_ + row * row_step_ + channels.source;
        const std::int64_t first = block.tap + plane * plane_taps_ + row * width_;
        for (std::int64_t tap = 0; tap < (Taps == 1 ? width_ : 1); ++tap) {
          body({x, block.origin + tap * tap_step_, (first + tap) * channels_ + channels.first});
        }
      }
    }
  }

  template <class Body>
  HWY_INLINE void for_each_product(const Line& line, const Channels& channels,
                                   const Body& body) const {
    auto at = static_cast<std::uint64_t>(line.origin);
    unrolled<(Cells - 1) * Stride + Taps>([&](int column) HWY_ATTR {
      // Or the compiler works out every column's offset ahead of the loops, and spills them all.
      asm volatile("" : "+r"(at));
      if (HWY_LIKELY(at < static_cast<std::uint64_t>(limit_))) {
        const Vector x = channels.input(line.x + at);
        unrolled<Taps>([&](int tap) HWY_ATTR {
          const int start = column - tap;
          if (start >= 0 && start % Stride == 0 && start / Stride < Cells)
            body(x, start / Stride, tap);
        });
      }
      at += static_cast<std::uint64_t>(load_step_);
    });
  }

  static HWY_INLINE void store(Vector (&sums)[Cells], std::int64_t cells, const Channels& channels,
                               float* y, std::int64_t y_cell_step, const Epilogue& epilogue) {
    const Floats d;
    const std::int64_t count = channels.count - channels.repeated;
    if (HWY_UNLIKELY(count < lanes || epilogue.residual != nullptr)) {
      float staged[Cells * lanes];
      unrolled<Cells>([&](int cell) HWY_ATTR { hn::StoreU(sums[cell], d, staged + cell * lanes); });
      return store_part(staged + channels.repeated, std::min<std::int64_t>(cells, Cells), count, y,
                        y_cell_step, epilogue);
    }
    const Vector bias = epilogue.bias != nullptr ? hn::LoadU(d, epilogue.bias) : hn::Zero(d);
    const Vector low = hn::Set(d, epilogue.low), high = hn::Set(d, epilogue.high);
    unrolled<Cells>([&](int cell) HWY_ATTR {
      if (HWY_LIKELY(cell < cells)) {
        hn::StoreU(clamped(sums[cell] + bias, low, high), d, y + cell * y_cell_step);
      }
    });
  }

  std::int64_t channels_;
  std::int64_t width_;
  std::int64_t plane_taps_;
  // The rest count elements of x.
  std::int64_t limit_;
  std::int64_t load_step_;
  std::int64_t tap_step_;
  std::int64_t row_step_;
  std::int64_t plane_step_;
};

template <int Taps, int Stride, class Channels = WholeVector>
DepthwiseKernels kernels_of(const pooling::Axis& width) {
  using Narrow = Blocks<Taps, Stride, 7, Channels>;
  // Eight sums hide the latency of a multiply-add best, unless they overrun the row by more.
  if constexpr (Taps == 3) {
    if (round_up<std::int64_t>(width.out, 8) < round_up<std::int64_t>(width.out, 7)) {
      return {Blocks<Taps, Stride, 8>::convolve, Narrow::add_weight_gradient};
    }
  }
  return {Narrow::convolve, Narrow::add_weight_gradient};
}

}  // namespace

DepthwiseKernels choose_depthwise_kernels(const Plan& plan) {
  const pooling::Axis& width = plan.axes[2];
  if (plan.out_channels > 1 || plan.groups < lanes) return kernels_of<1, 1, SpreadVector>(width);
  const auto is = [&](std::int64_t taps, std::int64_t stride) {
    return width.kernel == taps && width.stride == stride && width.dilation == 1;
  };
  if (is(3, 1)) return kernels_of<3, 1>(width);
  if (is(3, 2)) return kernels_of<3, 2>(width);
  if (is(5, 1)) return kernels_of<5, 1>(width);
  if (is(5, 2)) return kernels_of<5, 2>(width);
  if (is(7, 1)) return kernels_of<7, 1>(width);
  return kernels_of<1, 1>(width);
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::cpu {

HWY_EXPORT(choose_depthwise_kernels);

DepthwiseKernels depthwise_kernels(const conv_plan::Plan& plan) {
  return HWY_DYNAMIC_DISPATCH(choose_depthwise_kernels)(plan);
}

}  // namespace tarn::cpu
#endif
