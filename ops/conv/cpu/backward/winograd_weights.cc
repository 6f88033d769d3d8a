// Winograd's F(4x4, 3x3), differentiated. Where y = At [(G w Gt) * (Bt x B)] A for each tile,
// dw = Gt [sum over the tiles of (A dy At) * (Bt x B)] G, with a quarter of the multiplications.

#include <algorithm>
#include <vector>

#include "ops/conv/cpu/backward/weight_gradient.h"
#include "ops/matmul/cpu/microkernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/conv/cpu/backward/winograd_weights.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "ops/conv/cpu/winograd_forms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tarn::cpu::HWY_NAMESPACE {
namespace {

using conv_plan::Plan;

constexpr int side = 6;
constexpr int tile_side = 4;
constexpr int tile_points = side * side;

/// Whether it is from 0 up to `size`.
HWY_INLINE bool is_below(std::int64_t index, std::int64_t size) {
  return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size);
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

  /// Of the first point and tile.
  float* at(std::int64_t channel) const {
    return data + channel / block_width * tile_points * point_step + channel % block_width;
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
        block_(
            std::min<std::int64_t>(round_up(channels_, line_floats), chunk_tiles_ > 32 ? 32 : 64)),
        padding_(static_cast<std::size_t>(side * plan.groups *
                                          std::max(plan.in_channels, plan.out_channels))) {}

  WeightMethod describe() const {
    return {.name = "Winograd",
            .channels = channels_,
            .filters = filters_,
            .sums_step = sums_step(),
            .chunks = ceil_div(tiles_, chunk_tiles_),
            .scratch_floats = spectra_floats(block_, block_) +
                              spectra_floats(filters_, kernel_.panel_width) +
                              tile_points * products_step(),
            .add = [*this](const WeightChunk& chunk) { add(chunk); }};
  }

 private:
  static constexpr std::int64_t most_channels = 128;
  static constexpr std::int64_t most_tiles = 64;

  std::int64_t sums_step() const { return sums_step_for(filters_); }
  std::int64_t point_step(std::int64_t width) const { return chunk_tiles_ * width + line_floats; }
  std::int64_t products_step() const { return block_ * kernel_.panel_width + line_floats; }
  std::int64_t spectra_floats(std::int64_t channels, std::int64_t width) const {
    return ceil_div(channels, width) * tile_points * point_step(width);
  }

  void add(const WeightChunk& chunk) const {
    const auto& [depth, height, width] = plan_.axes;
    const std::int64_t first = chunk.index * chunk_tiles_;
    const Span tiles{first, std::min(chunk_tiles_, tiles_ - first)};
    const std::int64_t panel = kernel_.panel_width;
    const Spectra x{chunk.scratch, block_, point_step(block_)};
    const Spectra dy{x.data + spectra_floats(block_, block_), panel, point_step(panel)};
    float* const products = dy.data + spectra_floats(filters_, panel);

    const std::int64_t x_step = plan_.groups * plan_.in_channels;
    const std::int64_t dy_step = plan_.groups * plan_.out_channels;
    transform<tile_side, FourOutputs::output_gradient>(
        {chunk.dy, chunk.filters, dy_step, dy_step * width.out, dy_step * width.out * height.out,
         height.out, width.out, 0, 0},
        tiles, dy);
    for_each_span({0, chunk.channels}, block_, [&](Span channels) {
      transform<side, FourOutputs::input>(
          {chunk.x + channels.begin, channels.size, x_step, x_step * width.in,
           x_step * width.in * height.in, height.kept(), width.kept(), -height.pad_begin,
           -width.pad_begin},
          tiles, x);
      for_each_span({0, chunk.filters}, panel, [&](Span filters) {
        Product product{.rows = channels.size,
                        .columns = round_up(filters.size, lanes),
                        .depth = tiles.size,
                        .a = {x.data, 1, block_},
                        .b = {dy.at(filters.begin), panel, dy.point_step},
                        .c = {products, panel}};
        for (int point = 0; point < tile_points; ++point) {
          kernel_.multiply(product);
          product.a.data += x.point_step;
          product.b.data += dy.point_step;
          product.c.data += products_step();
        }
        add_to_sums(products, product.rows, product.columns,
                    chunk.sums + channels.begin * plan_.taps() * sums_step() + filters.begin,
                    chunk.is_first);
      });
    });
  }

  template <int Side, auto Transform>
  HWY_FLATTEN void transform(const Planes from, Span tiles, const Spectra to) const {
    for (std::int64_t tile = tiles.begin; tile < tiles.end(); ++tile) {
      const std::int64_t line = tile / columns_;
      const std::int64_t top = from.top + line % rows_ * tile_side;
      const std::int64_t left = from.left + tile % columns_ * tile_side;
      // From the tile's first column that exists.
      const std::int64_t start = std::clamp<std::int64_t>(left, 0, from.width);
      const float* rows[Side];
      for (int row = 0; row < Side; ++row) {
        rows[row] = is_below(top + row, from.height)
                        ? from.data + line / rows_ * from.plane_step + (top + row) * from.row_step +
                              start * from.cell_step
                        : padding_.data();
      }
      const auto transform_vector = [&](std::int64_t channel, std::int64_t count) HWY_ATTR {
        float* const target = to.at(channel) + (tile - tiles.begin) * to.block_width;
        along_both_axes<Transform, Side>(
            side,
            [&](int row, int column) HWY_ATTR {
              if (!is_below(left + column, from.width)) return hn::Zero(Floats());
              return load_up_to(rows[row] + (left + column - start) * from.cell_step + channel,
                                count);
            },
            [&](int row, const Line<side>& values)
                HWY_ATTR { store_points(values, row, target, to.point_step); });
      };
      std::int64_t channel = 0;
      for (; channel + lanes <= from.channels; channel += lanes) transform_vector(channel, lanes);
      if (channel < from.channels) transform_vector(channel, from.channels - channel);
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
        along_both_axes<FourOutputs::weights_gradient, side>(
            3,
            [&](int row, int column)
                HWY_ATTR { return hn::LoadU(d, from + (row * side + column) * from_step); },
            [&](int row, Line<3> taps) HWY_ATTR {
#pragma GCC unroll 3
              for (int i = 0; i < 3; ++i) {
                if (!is_first) taps.at[i] += hn::LoadU(d, to + (row * 3 + i) * to_step);
              }
              store_points(taps, row, to, to_step);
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
  /// Zeros for a row of a tile.
  std::vector<float> padding_;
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
  using conv_plan::is_one_to_one, conv_plan::slides_densely;
  if (!is_one_to_one(depth) || !slides_densely(height, 3) || !slides_densely(width, 3))
    return false;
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
