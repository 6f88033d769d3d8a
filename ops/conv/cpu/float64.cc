// Float64 convolution and its gradients, as matrix products with blocks of the patch matrix.
// A "slice" is one group of one image.

#include "ops/conv/cpu/float64.h"

#include "ops/conv/cpu/patches.h"
#include "ops/conv/other_layout.h"
#include "ops/matmul/cpu/tiling.h"

namespace tarn::cpu {
namespace {

using conv_plan::Pass;
using conv_plan::Plan;

template <class T>
T* input_slice(const Plan& plan, T* x, std::int64_t slice) {
  return x + slice * plan.in_channels * plan.input_cells();
}

template <class T>
Matrix<T> output_slice(const Plan& plan, T* y, std::int64_t slice) {
  return {y + slice * plan.out_channels * plan.output_cells(), plan.out_channels,
          plan.output_cells()};
}

template <class T>
Matrix<T> group_weights(const Plan& plan, T* weights, std::int64_t group) {
  return {weights + group * plan.out_channels * plan.patch_size(), plan.out_channels,
          plan.patch_size()};
}

/// y = weights * patches + bias
Kernel prepare_forward(const Plan& plan, const KernelSpec& spec) {
  const Tiling tiling(
      {plan.batch * plan.groups, plan.out_channels, plan.output_cells(), plan.patch_size()});
  const TileSize size = tiling.size();
  const auto compute = [=, has_bias = spec.inputs.size() > 2, request = spec.requests[0]](
                           const KernelCall& call, std::int64_t task, Tile& tile, double* buffer) {
    const Tiling::Place place = tiling[task];
    const std::int64_t group = place.result % plan.groups;
    const double* const image = input_slice(plan, call.input<double>(0), place.result);
    const Matrix<const double> weights = group_weights(plan, call.input<double>(1), group);
    tile.clear(place.rows.size, place.columns.size);
    for_each_span({0, plan.patch_size()}, size.depth, [&](Span taps) {
      tile.add_product(weights.block(place.rows, taps),
                       gather_patches(plan, image, taps, place.columns, buffer));
    });
    if (has_bias)
      tile.add_column(call.input<double>(2) + group * plan.out_channels + place.rows.begin);
    const Matrix<double> y = output_slice(plan, call.output<double>(0), place.result);
    tile.store(y.block(place.rows, place.columns), request);
  };
  return tiled_kernel({"im2col", tiling, spec.threads, aligned_bytes(size.depth * size.columns)},
                      compute);
}

/// dweights = the sum over the batch of dy * patches'
Kernel prepare_weight_gradient(const Plan& plan, const KernelSpec& spec) {
  const Tiling tiling(
      {plan.groups, plan.out_channels, plan.patch_size(), plan.output_cells(), plan.batch});
  const TileSize size = tiling.size();
  const auto compute = [=, request = spec.requests[0]](const KernelCall& call, std::int64_t task,
                                                       Tile& tile, double* buffer) {
    const Tiling::Place place = tiling[task];
    tile.clear(place.rows.size, place.columns.size);
    for (std::int64_t n = 0; n < plan.batch; ++n) {
      const std::int64_t slice = n * plan.groups + place.result;
      const Matrix<const double> dy = output_slice(plan, call.input<double>(0), slice);
      const double* const image = input_slice(plan, call.input<double>(1), slice);
      for_each_span({0, plan.output_cells()}, size.depth, [&](Span cells) {
        const Matrix<const double> patches =
            gather_patches(plan, image, place.columns, cells, buffer);
        tile.add_product(dy.block(place.rows, cells), patches.transposed());
      });
    }
    const Matrix<double> dweights = group_weights(plan, call.output<double>(0), place.result);
    tile.store(dweights.block(place.rows, place.columns), request);
  };
  return tiled_kernel({"im2col", tiling, spec.threads, aligned_bytes(size.depth * size.columns)},
                      compute);
}

/// Enough channels to fill a tile's rows, as far as their planes fit a few megabytes.
std::int64_t channels_per_task(const Plan& plan, const TileSize& size) {
  constexpr std::int64_t most_cells = 1 << 20;
  const std::int64_t most = std::min(size.rows / plan.taps(), most_cells / plan.input_cells());
  return ceil_div(plan.in_channels, ceil_div(plan.in_channels, std::max<std::int64_t>(most, 1)));
}

/// dx = weights' * dy, scattered from patches to cells. Patches overlap, so a task takes whole
/// planes, and sums them in its buffer.
Kernel prepare_input_gradient(const Plan& plan, const KernelSpec& spec) {
  const std::int64_t slices = plan.batch * plan.groups;
  const Tiling tiling({slices, plan.patch_size(), plan.output_cells(), plan.out_channels});
  const TileSize size = tiling.size();
  const std::int64_t task_channels = channels_per_task(plan, size);
  const std::int64_t slice_tasks = ceil_div(plan.in_channels, task_channels);
  const auto compute = [=, request = spec.requests[0]](const KernelCall& call, std::int64_t task,
                                                       Tile& tile, double* planes) {
    const std::int64_t slice = task / slice_tasks;
    const std::int64_t first = task % slice_tasks * task_channels;
    const std::int64_t channels = std::min(task_channels, plan.in_channels - first);
    const Matrix<const double> dy = output_slice(plan, call.input<double>(0), slice);
    const Matrix<const double> weights =
        group_weights(plan, call.input<double>(2), slice % plan.groups)
            .column_block({first * plan.taps(), channels * plan.taps()})
            .transposed();
    std::fill_n(planes, channels * plan.input_cells(), 0.0);
    for_each_span({0, weights.rows}, size.rows, [&](Span taps) {
      for_each_span({0, dy.columns}, size.columns, [&](Span cells) {
        tile.clear(taps.size, cells.size);
        tile.add_product(weights.row_block(taps), dy.column_block(cells));
        scatter_patches(plan, tile.sums().data, taps, cells, planes);
      });
    });
    double* const dx =
        input_slice(plan, call.output<double>(0), slice) + first * plan.input_cells();
    Tile::store(planes, channels * plan.input_cells(), dx, request);
  };
  const std::size_t buffer_bytes = aligned_bytes(task_channels * plan.input_cells());
  return tiled_kernel({"col2im", tiling, spec.threads, buffer_bytes, slices * slice_tasks},
                      compute);
}

}  // namespace

Kernel prepare_float64_conv(Pass pass, const KernelSpec& spec) {
  const Plan plan = make_plan(pass, spec);
  if (plan.channels_last) {
    return prepare_in_other_layout(
        pass, spec, [=](const KernelSpec& other) { return prepare_float64_conv(pass, other); });
  }
  if (pass == Pass::input_gradient) return prepare_input_gradient(plan, spec);
  if (pass == Pass::weight_gradient) return prepare_weight_gradient(plan, spec);
  return prepare_forward(plan, spec);
}

}  // namespace tarn::cpu
