// Winograd convolution. A thread takes a few tiles at a time from the input's transform, through
// one product for each point, to the output's, so that no transformed value goes to main memory. In
// three dimensions, the taps along the depth are more input channels.

#include <algorithm>
#include <array>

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

class Winograd final : public Method {
 public:
  Winograd(const Plan& problem, const Activation& activation, Algorithm algorithm)
      : Method(problem, activation),
        transforms_(winograd_transforms(algorithm)),
        points_(points_of(algorithm)),
        padding_(static_cast<std::size_t>(plan.in_channels)) {
    strip_rows = tile_side(algorithm);
    strip_items = ceil_div(plan.axes[2].out, strip_rows);
    item_rows = 1;
    enough_items = 18;
    channel_unit = block_filters;
    input_step_ = round_up(chunk_tiles * depth_, 2 * point_gap) + point_gap;
    inputs_ = scratch.add({points_, input_step_});
    sums_ = scratch.add({points_, sum_step});
  }

  void compute(const Work& work) const override {
    float* const inputs = inputs_.in(work.scratch);
    float* const sums = sums_.in(work.scratch);
    std::array<Corner, chunk_tiles> corners{};
    for_each_span(work.items, part_size(work.items.size, chunk_tiles, kernel_.block_rows),
                  [&](Span tiles) {
                    for (std::int64_t i = 0; i < tiles.size; ++i) {
                      corners[i] = corner_of(tiles.begin + i);
                      transform_input(work, corners[i], inputs + i * depth_);
                    }
                    for_each_span(work.channels, block_filters, [&](Span filters) {
                      multiply(inputs, tiles.size, work.weights, filters, sums);
                      for (std::int64_t i = 0; i < tiles.size; ++i) {
                        transform_output(work, corners[i], filters, sums + i * block_filters);
                      }
                    });
                  });
  }

 private:
  static constexpr std::int64_t chunk_tiles = 30;
  static constexpr std::int64_t sum_step = chunk_tiles * block_filters + point_gap;

  Corner corner_of(std::int64_t tile) const {
    const std::int64_t in_plane = tile % plane_items();
    return {tile / plane_items(), in_plane / strip_items * strip_rows,
            in_plane % strip_items * strip_rows};
  }

  void transform_input(const Work& work, const Corner& corner, float* to) const {
    const auto& [depth, height, width] = plan.axes;
    const auto is_inside = [](const pooling::Axis& axis, std::int64_t cell) {
      return cell >= 0 && cell < axis.kept();
    };
    const auto* const x = static_cast<const float*>(work.x.pieces[0]);
    const std::int64_t top = height.origin(corner.row), left = width.origin(corner.column);
    for (std::int64_t tap = 0; tap < depth.kernel; ++tap) {
      const std::int64_t layer = depth.origin(corner.plane % depth.out) + tap;
      const std::int64_t first_line = (corner.plane / depth.out * depth.in + layer) * height.in;
      const float* cells[points_of(Algorithm::winograd4)];
      const float** next = cells;
      for (std::int64_t row = top; row < top + strip_rows + 2; ++row) {
        const bool has_line = is_inside(depth, layer) && is_inside(height, row);
        for (std::int64_t column = left; column < left + strip_rows + 2; ++column) {
          *next++ = has_line && is_inside(width, column)
                        ? x + ((first_line + row) * width.in + column) * plan.in_channels
                        : padding_.data();
        }
      }
      transforms_.input(cells, plan.in_channels, to + tap * plan.in_channels, input_step_);
    }
  }

  void multiply(const float* inputs, std::int64_t tiles, const float* weights, Span filters,
                float* sums) const {
    weights += filters.begin / block_filters * points_ * (depth_ * block_filters + point_gap);
    const std::int64_t weight_step = kernel_.packed_size(depth_, filters.size) + point_gap;
    Product product{
        .rows = tiles, .columns = round_up(filters.size, kernel_.lanes), .depth = depth_};
    for (std::int64_t point = 0; point < points_; ++point) {
      product.a = {inputs + point * input_step_, depth_};
      product.b = kernel_.packed(weights + point * weight_step, depth_);
      product.c = {sums + point * sum_step, block_filters};
      kernel_.multiply(product);
    }
  }

  void transform_output(const Work& work, const Corner& corner, Span filters,
                        const float* sums) const {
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
    transforms_.output(sums, sum_step, tile);
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      activation_.apply_formula(tile.y + row * width * work.y_step, tile.columns, filters.size,
                                work.y_step);
    }
  }

  const Microkernel& kernel_ = microkernel();
  WinogradTransforms transforms_;
  std::int64_t points_;
  std::int64_t depth_ = plan.axes[0].kernel * plan.in_channels;
  /// The one cell of zeros that stands for all padding.
  std::vector<float> padding_;
  std::int64_t input_step_ = 0;
  ScratchPart inputs_;
  ScratchPart sums_;
};

}  // namespace

std::unique_ptr<Method> winograd_method(const Plan& plan, const Activation& activation,
                                        Algorithm algorithm) {
  return std::make_unique<Winograd>(plan, activation, algorithm);
}

}  // namespace tarn::cpu
