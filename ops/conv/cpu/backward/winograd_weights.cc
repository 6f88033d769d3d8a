// Winograd's F(4x4, 3x3), differentiated. Where y = At [(G w Gt) * (Bt x B)] A for each tile,
// dw = Gt [sum over the tiles of (A dy At) * (Bt x B)] G, with a quarter of the multiplications.

#include <algorithm>

#include "ops/conv/cpu/backward/weight_gradient.h"
#include "ops/matmul/cpu/microkernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu/backward/winograd_weights.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/matmul/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

using conv_plan::Plan;

constexpr int side = 6;
constexpr int tile_side = 4;
constexpr int points = side * side;

template <int Count, class Body>
HWY_INLINE void unrolled(const Body& body) {
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) body(i);
}

HWY_INLINE Vector times_plus(float factor, Vector a, Vector b) {
  return hn::MulAdd(hn::Set(Floats(), factor), a, b);
}

/// Bt
HWY_INLINE void transform_line(const Vector (&x)[6], Vector (&to)[6]) {
  const Vector even = times_plus(-4, x[2], x[4]), odd = times_plus(-4, x[1], x[3]);
  const Vector far_even = x[4] - x[2], far_odd = x[3] - x[1];
  to[0] = times_plus(4, x[0], times_plus(-5, x[2], x[4]));
  to[1] = even + odd;
  to[2] = even - odd;
  to[3] = times_plus(2, far_odd, far_even);
  to[4] = times_plus(-2, far_odd, far_even);
  to[5] = times_plus(4, x[1], times_plus(-5, x[3], x[5]));
}

/// A
HWY_INLINE void transform_line(const Vector (&dy)[4], Vector (&to)[6]) {
  const Vector even = dy[0] + dy[2], odd = dy[1] + dy[3];
  const Vector far_even = times_plus(4, dy[2], dy[0]), far_odd = times_plus(4, dy[3], dy[1]);
  to[0] = dy[0];
  to[1] = even + odd;
  to[2] = even - odd;
  to[3] = times_plus(2, far_odd, far_even);
  to[4] = times_plus(-2, far_odd, far_even);
  to[5] = dy[3];
}

/// Gt
HWY_INLINE void transform_line(const Vector (&sums)[6], Vector (&to)[3]) {
  const Vector sixth = hn::Set(Floats(), 1.0F / 6);
  const Vector near = (sums[1] + sums[2]) * sixth, far = (sums[3] + sums[4]) * sixth;
  to[0] = times_plus(0.25F, sums[0] + far, hn::Neg(near));
  to[1] = times_plus(0.5F, sums[3] - sums[4], sums[2] - sums[1]) * sixth;
  to[2] = far - near + sums[5];
}

/// Transforms the columns of a square, and then its rows.
template <int From, int To, class Load, class Store>
HWY_INLINE void transform_square(const Load& load, const Store& store) {
  Vector half[To][From];
  unrolled<From>([&](int column) HWY_ATTR {
    Vector line[From], result[To];
    unrolled<From>([&](int row) HWY_ATTR { line[row] = load(row, column); });
    transform_line(line, result);
    unrolled<To>([&](int row) HWY_ATTR { half[row][column] = result[row]; });
  });
  unrolled<To>([&](int row) HWY_ATTR {
    Vector result[To];
    transform_line(half[row], result);
    unrolled<To>([&](int column) HWY_ATTR { store(row * To + column, result[column]); });
  });
}

/// Planes of cells, with zeros around them.
struct Planes {
  const float* data;
  std::int64_t channels;
  std::int64_t cell_step, row_step, plane_step;
  std::int64_t height, width;
  /// Where the first tile starts.
  std::int64_t top, left;
};

/// Transformed tiles, as [block of channels][point][tile][channel].
struct Spectra {
  float* data;
  std::int64_t block_width;
  std::int64_t point_step;

  float* at(std::int64_t channel, std::int64_t point) const {
    return data + (channel / block_width * points + point) * point_step + channel % block_width;
  }
};

class WinogradWeights {
 public:
  explicit WinogradWeights(const Plan& plan)
      : plan_(plan),
        rows_(ceil_div<std::int64_t>(plan.axes[1].out, tile_side)),
        columns_(ceil_div<std::int64_t>(plan.axes[2].out, tile_side)),
        tiles_(plan.batch * plan.axes[0].out * rows_ * columns_),
        channels_(part_size(plan.in_channels, most_channels, line_floats)),
        filters_(part_size(plan.out_channels, most_channels, kernel_.panel_width)),
        chunk_tiles_(part_size(tiles_, most_tiles)),
        block_(std::min<std::int64_t>(round_up(channels_, line_floats),
                                      chunk_tiles_ > 32 ? 32 : 64)) {}

  WeightMethod describe() const {
    return {.name = "Winograd",
            .channels = channels_,
            .filters = filters_,
            .sums_step = sums_step(),
            .chunks = ceil_div(tiles_, chunk_tiles_),
            .scratch_floats = spectra_floats(channels_, block_) +
                              spectra_floats(filters_, kernel_.panel_width) +
                              points * products_step(),
            .add = [*this](const WeightChunk& chunk) { add(chunk); }};
  }

 private:
  static constexpr std::int64_t most_channels = 128;
  static constexpr std::int64_t most_tiles = 64;

  std::int64_t sums_step() const { return sums_step_for(filters_); }
  std::int64_t point_step(std::int64_t width) const { return chunk_tiles_ * width + line_floats; }
  std::int64_t products_step() const { return block_ * kernel_.panel_width + line_floats; }
  std::int64_t spectra_floats(std::int64_t channels, std::int64_t width) const {
    return ceil_div(channels, width) * points * point_step(width);
  }

  void add(const WeightChunk& chunk) const {
    const auto& [depth, height, width] = plan_.axes;
    const std::int64_t first = chunk.index * chunk_tiles_;
    const std::int64_t tiles = std::min(chunk_tiles_, tiles_ - first);
    const std::int64_t panel = kernel_.panel_width;
    const Spectra x{chunk.scratch, block_, point_step(block_)};
    const Spectra dy{x.data + spectra_floats(channels_, block_), panel, point_step(panel)};
    float* const products = dy.data + spectra_floats(filters_, panel);

    const std::int64_t x_step = plan_.groups * plan_.in_channels;
    const std::int64_t dy_step = plan_.groups * plan_.out_channels;
    transform<side>(
        {chunk.x, chunk.channels, x_step, x_step * width.in, x_step * width.in * height.in,
         height.kept(), width.kept(), -height.pad_begin, -width.pad_begin},
        first, tiles, x);
    transform<tile_side>({chunk.dy, chunk.filters, dy_step, dy_step * width.out,
                          dy_step * width.out * height.out, height.out, width.out, 0, 0},
                         first, tiles, dy);
    for (std::int64_t channel = 0; channel < chunk.channels; channel += block_) {
      for (std::int64_t filter = 0; filter < chunk.filters; filter += panel) {
        Product product{.rows = std::min(block_, chunk.channels - channel),
                        .columns = std::min(panel, round_up(chunk.filters - filter, lanes)),
                        .depth = tiles,
                        .a = {x.at(channel, 0), 1, block_},
                        .b = {dy.at(filter, 0), panel, dy.point_step},
                        .c = {products, panel}};
        for (int point = 0; point < points; ++point) {
          kernel_.multiply(product);
          product.a.data += x.point_step;
          product.b.data += dy.point_step;
          product.c.data += products_step();
        }
        add_to_sums(products, product.rows, product.columns,
                    chunk.sums + channel * plan_.taps() * sums_step() + filter, chunk.is_first);
      }
    }
  }

  template <int Side>
  HWY_FLATTEN void transform(const Planes from, std::int64_t first, std::int64_t tiles,
                             const Spectra to) const {
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      const std::int64_t line = (first + tile) / columns_;
      const std::int64_t top = from.top + line % rows_ * tile_side;
      const std::int64_t left = from.left + (first + tile) % columns_ * tile_side;
      const std::int64_t corner =
          line / rows_ * from.plane_step + top * from.row_step + left * from.cell_step;
      const auto transform_from = [&](std::int64_t channel, const auto& load) HWY_ATTR {
        float* const target = to.at(channel, 0) + tile * to.block_width;
        transform_square<Side, side>(
            [&](int row, int column) HWY_ATTR {
              return load(row, column,
                          corner + channel + row * from.row_step + column * from.cell_step);
            },
            [&](int point, Vector v)
                HWY_ATTR { hn::Store(v, Floats(), target + point * to.point_step); });
      };
      const bool is_inside =
          top >= 0 && left >= 0 && top + Side <= from.height && left + Side <= from.width;
      for (std::int64_t channel = 0; channel < from.channels; channel += lanes) {
        const std::int64_t count = from.channels - channel;
        if (is_inside && count >= lanes) {
          transform_from(channel, [&](int, int, std::int64_t at)
                                      HWY_ATTR { return hn::LoadU(Floats(), from.data + at); });
          continue;
        }
        transform_from(channel, [&](int row, int column, std::int64_t at) HWY_ATTR {
          const bool is_cell =
              static_cast<std::uint64_t>(top + row) < static_cast<std::uint64_t>(from.height) &&
              static_cast<std::uint64_t>(left + column) < static_cast<std::uint64_t>(from.width);
          return is_cell ? load_up_to(from.data + at, count) : hn::Zero(Floats());
        });
      }
    }
  }

  HWY_FLATTEN void add_to_sums(const float* products, std::int64_t channels, std::int64_t filters,
                               float* sums, bool is_first) const {
    const Floats d;
    const std::int64_t from_step = products_step(), to_step = sums_step();
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (std::int64_t filter = 0; filter < filters; filter += lanes) {
        const float* const from = products + channel * kernel_.panel_width + filter;
        float* const to = sums + channel * 9 * to_step + filter;
        transform_square<side, 3>(
            [&](int row, int column)
                HWY_ATTR { return hn::Load(d, from + (row * side + column) * from_step); },
            [&](int tap, Vector v) HWY_ATTR {
              hn::Store(is_first ? v : v + hn::Load(d, to + tap * to_step), d, to + tap * to_step);
            });
      }
    }
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  /// Of tiles, in a plane.
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t tiles_;
  std::int64_t channels_;
  std::int64_t filters_;
  std::int64_t chunk_tiles_;
  /// As many channels as keep their spectra in the L2 cache.
  std::int64_t block_;
};

}  // namespace

WeightMethod describe_winograd_weights(const Plan& plan) {
  return WinogradWeights(plan).describe();
}

}  // namespace tarn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tarn::cpu {

HWY_EXPORT(describe_winograd_weights);

bool suits_winograd_weight_method(const conv_plan::Plan& plan) {
  const auto& [depth, height, width] = plan.axes;
  const auto is_dense = [](const pooling::Axis& axis, std::int64_t kernel) {
    return axis.kernel == kernel && axis.stride == 1 && axis.dilation == 1;
  };
  const bool keeps_planes = is_dense(depth, 1) && depth.pad_begin == 0 && depth.pad_end == 0;
  if (!keeps_planes || !is_dense(height, 3) || !is_dense(width, 3)) return false;
  // In multiplications for each channel and filter. Transforms are shared by up to 128 of the
  // other.
  const std::int64_t planes = plan.batch * depth.out;
  const std::int64_t tiles =
      planes * ceil_div<std::int64_t>(height.out, 4) * ceil_div<std::int64_t>(width.out, 4);
  const std::int64_t per_tile = 42 + 500 / std::min<std::int64_t>(plan.out_channels, 128) +
                                400 / std::min<std::int64_t>(plan.in_channels, 128);
  return tiles * per_tile + 400 < planes * height.out * width.out * 9;
}

WeightMethod winograd_weight_method(const conv_plan::Plan& plan) {
  return HWY_DYNAMIC_DISPATCH(describe_winograd_weights)(plan);
}

}  // namespace tarn::cpu
#endif
