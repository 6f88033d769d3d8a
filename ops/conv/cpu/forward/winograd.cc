// Winograd convolution. A thread takes a few tiles at a time from the input's transform, through
// one product for each point, to the output's, so that no transformed value goes to main memory. In
// three dimensions, the taps along the depth are more input channels.

#include <algorithm>
#include <array>

#include "ops/conv/cpu/forward/filters.h"
#include "ops/conv/cpu/forward/winograd_transforms.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

/// Where a tile's first output is.
struct Corner {
  std::int64_t plane;
  std::int64_t row;
  std::int64_t column;
};

/// An item is a tile.
class Tiled : public Method {
 protected:
  Tiled(const Plan& problem, const Activation& activation, Algorithm algorithm)
      : Method(problem, activation),
        points_(points_of(algorithm)),
        transforms_(winograd_transforms(algorithm)),
        padding_(static_cast<std::size_t>(plan.in_channels)) {
    strip_rows = tile_side(algorithm);
    strip_items = ceil_div(plan.axes[2].out, strip_rows);
  }

  Corner corner_of(std::int64_t tile) const {
    const std::int64_t in_plane = tile % plane_items();
    return {tile / plane_items(), in_plane / strip_items * strip_rows,
            in_plane % strip_items * strip_rows};
  }

  void transform_input(const Work& work, const Corner& corner, Span channels, float* to,
                       std::int64_t point_step) const {
    const auto& [depth, height, width] = plan.axes;
    const auto is_inside = [](const pooling::Axis& axis, std::int64_t cell) {
      return cell >= 0 && cell < axis.kept();
    };
    const auto* const x = static_cast<const float*>(work.x.pieces[0]);
    const std::int64_t top = height.origin(corner.row), left = width.origin(corner.column);
    for (std::int64_t tap = 0; tap < depth.kernel; ++tap) {
      const std::int64_t layer = depth.origin(corner.plane % depth.out) + tap;
      const bool has_layer = is_inside(depth, layer);
      const std::int64_t first_line =
          has_layer ? (corner.plane / depth.out * depth.in + layer) * height.in : 0;
      const float* cells[points_of(Algorithm::winograd4)];
      const float** next = cells;
      for (std::int64_t row = top; row < top + strip_rows + 2; ++row) {
        const bool has_line = has_layer && is_inside(height, row);
        for (std::int64_t column = left; column < left + strip_rows + 2; ++column) {
          *next++ =
              has_line && is_inside(width, column)
                  ? x + ((first_line + row) * width.in + column) * plan.in_channels + channels.begin
                  : padding_.data();
        }
      }
      transforms_.input(cells, channels.size, to + tap * channels.size, point_step);
    }
  }

  void transform_output(const Work& work, const Corner& corner, Span filters, const float* sums,
                        std::int64_t point_step) const {
    const std::int64_t height = plan.axes[1].out, width = plan.axes[2].out;
    const std::int64_t cell =
        (corner.plane * height + corner.row) * width + corner.column - work.first_cell;
    const std::int64_t column = filters.begin - work.channels.begin;
    const OutputTile tile{.y = work.y + cell * work.y_step + column,
                          .rows = std::min(strip_rows, height - corner.row),
                          .columns = std::min(strip_rows, width - corner.column),
                          .row_step = width,
                          .cell_step = work.y_step,
                          .channels = filters.size,
                          .epilogue = work.epilogue.from(cell, column)};
    transforms_.output(sums, point_step, tile);
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      activation_.apply_formula(tile.y + row * width * work.y_step, tile.columns, filters.size,
                                work.y_step);
    }
  }

  const Microkernel& kernel_ = microkernel();
  std::int64_t points_;

 private:
  WinogradTransforms transforms_;
  /// The one cell of zeros that stands for all padding.
  std::vector<float> padding_;
};

class Winograd final : public Tiled {
 public:
  Winograd(const Plan& problem, const Activation& activation, Algorithm algorithm)
      : Tiled(problem, activation, algorithm) {
    item_rows = 1;
    enough_items = 18;
    // Threads that share the filters each transform all of the input, which a few do not repay.
    if (blocks_.count() > 1) channel_unit = kernel_.panel_width;
    inputs_ = scratch.add({chunk_tiles, tile_step_});
    sums_ = scratch.add({points_, sum_step});
  }

  void compute(const Work& work) const override {
    const std::int64_t size = part_size(work.items.size, chunk_tiles, kernel_.block_rows);
    for_each_span(work.items, size, [&](Span tiles) { convolve(work, tiles); });
  }

 private:
  static constexpr std::int64_t chunk_tiles = 30;
  static constexpr std::int64_t sum_row = FilterBlocks::most_filters;
  static constexpr std::int64_t sum_step = chunk_tiles * sum_row + point_gap;

  void convolve(const Work& work, Span tiles) const {
    std::array<Corner, chunk_tiles> corners{};
    for (std::int64_t i = 0; i < tiles.size; ++i) {
      corners[i] = corner_of(tiles.begin + i);
      transform_input(work, corners[i], {0, plan.in_channels},
                      inputs_.in(work.scratch) + i * tile_step_, input_step_);
    }
    for (std::int64_t block = 0; block < blocks_.count(); ++block) {
      const Span all = blocks_.filters_of(block);
      const std::int64_t first = std::max(all.begin, work.channels.begin);
      const Span filters{first, std::min(all.end(), work.channels.end()) - first};
      if (filters.size <= 0) continue;
      multiply(work, tiles.size, block, filters);
      for (std::int64_t i = 0; i < tiles.size; ++i) {
        transform_output(work, corners[i], filters, sums_.in(work.scratch) + i * sum_row, sum_step);
      }
    }
  }

  void multiply(const Work& work, std::int64_t tiles, std::int64_t block, Span filters) const {
    Product product{
        .rows = tiles,
        .columns = round_up(filters.size, kernel_.lanes),
        .depth = depth_,
        .a = {inputs_.in(work.scratch), tile_step_},
        .b = kernel_.packed(work.weights + blocks_.offset(block, filters.begin), depth_),
        .c = {.data = sums_.in(work.scratch), .row_step = sum_row, .is_cached = true}};
    const std::int64_t weight_step = blocks_.point_step(block);
    kernel_.multiply(product);
    for (std::int64_t point = 1; point < points_; ++point) {
      product.a.data += input_step_;
      product.b.data += weight_step;
      product.c.data += sum_step;
      kernel_.multiply(product);
    }
  }

  std::int64_t depth_ = plan.axes[0].kernel * plan.in_channels;
  FilterBlocks blocks_{plan.out_channels, depth_, points_, kernel_.panel_width};
  /// A tile's points lie together, so that its transform writes one stream.
  std::int64_t input_step_ = depth_ % (8 * point_gap) == 0 ? depth_ + point_gap : depth_;
  std::int64_t tile_step_ = points_ * input_step_ + point_gap;
  ScratchPart inputs_;
  ScratchPart sums_;
};

/// For weights that change between runs, and few tiles. The transformed weights would be far larger
/// than the transformed tiles, so it keeps all of those, and each block of weights only in the
/// cache.
class StreamedWinograd final : public Tiled {
 public:
  StreamedWinograd(const Plan& problem, const Activation& activation, const Filters& filters)
      : Tiled(problem, activation, Algorithm::winograd4), packer_(filters, Algorithm::winograd4) {
    // Threads that shared the tiles would each transform all the weights.
    item_rows = 0;
    channel_unit = width_;
    inputs_ = scratch.add({plan.in_channels / depth_, points_, input_step_});
    weights_ = scratch.add({points_, weight_step_});
    sums_ = scratch.add({points_, sum_step_});
  }

  void compute(const Work& work) const override {
    for (std::int64_t i = 0; i < work.items.size; ++i) {
      const Corner corner = corner_of(work.items.begin + i);
      for_each_span({0, plan.in_channels}, depth_, [&](Span channels) {
        transform_input(work, corner, channels, inputs_of(work, channels) + i * depth_,
                        input_step_);
      });
    }
    for_each_span(work.channels, width_, [&](Span filters) {
      for_each_span({0, plan.in_channels}, depth_,
                    [&](Span channels) { add_products(work, filters, channels); });
      for (std::int64_t i = 0; i < work.items.size; ++i) {
        transform_output(work, corner_of(work.items.begin + i), filters,
                         sums_.in(work.scratch) + i * width_, sum_step_);
      }
    });
  }

 private:
  float* inputs_of(const Work& work, Span channels) const {
    return inputs_.in(work.scratch) + channels.begin / depth_ * points_ * input_step_;
  }

  void add_products(const Work& work, Span filters, Span channels) const {
    float* const weights = weights_.in(work.scratch);
    packer_.transform(work.weights, filters, channels, weights, weight_step_);
    const Span next_channels{channels.end() % plan.in_channels, depth_};
    Span next_filters = filters;
    if (next_channels.begin == 0)
      next_filters = {filters.end(), std::min(width_, work.channels.end() - filters.end())};
    Product product{.rows = work.items.size,
                    .columns = round_up(filters.size, kernel_.lanes),
                    .depth = depth_,
                    .a = {inputs_of(work, channels), depth_},
                    .b = {weights, width_, weight_step_},
                    .c = {.data = sums_.in(work.scratch), .row_step = width_, .is_cached = true},
                    .accumulates = channels.begin > 0};
    for (std::int64_t point = 0; point < points_; ++point) {
      if (next_filters.size > 0)
        packer_.prefetch(work.weights, next_filters, next_channels, point, points_);
      kernel_.multiply(product);
      product.a.data += input_step_;
      product.b.data += weight_step_;
      product.c.data += sum_step_;
    }
  }

  FilterPacker packer_;
  std::int64_t width_ = kernel_.panel_width;
  static constexpr std::int64_t depth_ = streamed_channels;
  std::int64_t tiles_ = plan.batch * plan.axes[0].out * plane_items();
  std::int64_t input_step_ = tiles_ * depth_ + point_gap;
  std::int64_t weight_step_ = depth_ * width_ + point_gap;
  std::int64_t sum_step_ = tiles_ * width_ + point_gap;
  ScratchPart inputs_;
  ScratchPart weights_;
  ScratchPart sums_;
};

}  // namespace

std::unique_ptr<Method> winograd_method(const Plan& plan, const Activation& activation,
                                        Algorithm algorithm) {
  return std::make_unique<Winograd>(plan, activation, algorithm);
}

std::unique_ptr<Method> streamed_winograd_method(const Plan& plan, const Activation& activation,
                                                 bool is_transposed) {
  return std::make_unique<StreamedWinograd>(
      plan, activation,
      Filters{1, plan.out_channels, plan.in_channels, plan.taps(), is_transposed});
}

}  // namespace tarn::cpu
