// Shares the tiles of the result among threads. Where they are few, it also splits each tile's sum,
// in a way that depends on the problem alone.

#include "ops/conv/cpu/backward/weight_gradient.h"

#include <memory>

#include "core/simd/target_name.h"
#include "ops/conv/cpu/backward/tasks.h"
#include "ops/conv/cpu/depthwise.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

/// All channels are filters of one tile, and a chunk is some rows of one plane.
WeightMethod depthwise_weight_method(const Plan& plan) {
  constexpr std::int64_t chunk_cells = 256;
  const auto& [depth, height, width] = plan.axes;
  const std::int64_t filters = plan.groups * plan.out_channels;
  const std::int64_t rows = part_size(height.out, ceil_div(chunk_cells, width.out));
  const std::int64_t bands = ceil_div(height.out, rows);
  const auto add = [=, kernels = depthwise_kernels(plan)](const WeightChunk& chunk) {
    const std::int64_t plane = chunk.index / bands;
    const std::int64_t row = chunk.index % bands * rows;
    const std::int64_t image = plane / plan.axes[0].out;
    if (chunk.is_first) std::fill_n(chunk.sums, plan.taps() * filters, 0.0F);
    kernels.add_weight_gradient(
        plan,
        {chunk.x + image * plan.input_cells() * plan.groups, plane % plan.axes[0].out, row,
         std::min(row + rows, plan.axes[1].out)},
        chunk.dy + (plane * plan.axes[1].out + row) * plan.axes[2].out * filters, chunk.sums);
  };
  return {.name = "depthwise",
          .filters = filters,
          .sums_step = filters,
          .chunks = plan.batch * depth.out * bands,
          .add = add};
}

class WeightGradient {
 public:
  WeightGradient(const Plan& plan, WeightMethod method, int threads)
      : plan_(plan),
        method_(std::move(method)),
        channel_tiles_(ceil_div(plan.in_channels, method_.channels)),
        filter_tiles_(ceil_div(plan.out_channels, method_.filters)),
        tiles_(plan.groups * channel_tiles_ * filter_tiles_),
        tile_floats_(round_up(method_.channels * plan.taps() * method_.sums_step, line_floats)),
        splits_(choose_splits()),
        threads_(tiles_ * splits_ > 1 ? threads_for_pass(plan, threads) : 1) {}

  std::size_t scratch_bytes() const {
    return TensorType{{kept_tiles() * tile_floats_ + threads_ * worker_floats()}}.bytes();
  }

  void run(const KernelCall& call) const {
    auto* const kept = reinterpret_cast<float*>(call.scratch);
    for_each_task(tiles_ * splits_, threads_, [&](std::int64_t task, int worker) {
      float* const sums = kept + (splits_ > 1 ? task : worker) * tile_floats_;
      const Tile tile = tile_at(task % tiles_);
      sum(call, tile, task / tiles_, sums,
          kept + kept_tiles() * tile_floats_ + worker * worker_floats());
      for (std::int64_t row = 0; splits_ == 1 && row < tile.channels * plan_.taps();
           row += strip_rows) {
        store_strip(call, tile, row, sums);
      }
    });
    if (splits_ == 1) return;
    const std::int64_t strips = ceil_div(method_.channels * plan_.taps(), strip_rows);
    for_each_task(tiles_ * strips, threads_, [&](std::int64_t task, int) {
      const Tile tile = tile_at(task / strips);
      const std::int64_t row = task % strips * strip_rows;
      float* const sums = kept + task / strips * tile_floats_;
      if (row >= tile.channels * plan_.taps()) return;
      add_splits(tile, row, sums);
      store_strip(call, tile, row, sums);
    });
  }

 private:
  /// Of a tile's sums, to be transposed within the cache.
  static constexpr std::int64_t strip_rows = 144;

  /// `channel` counts within the group, and `filter` over all.
  struct Tile {
    std::int64_t group, channel, channels, filter, filters;
  };

  std::int64_t choose_splits() const {
    constexpr std::int64_t wanted_tasks = 32;
    // Enough that adding up the splits costs little beside making them.
    constexpr std::int64_t fewest_outputs = 1024;
    const std::int64_t worthwhile = plan_.batch * plan_.output_cells() / fewest_outputs;
    const std::int64_t splits = std::clamp<std::int64_t>(
        std::max<std::int64_t>(worthwhile, tiles_ % 2 + 1), 1, ceil_div(wanted_tasks, tiles_));
    return ceil_div(method_.chunks, ceil_div(method_.chunks, splits));
  }

  std::int64_t kept_tiles() const { return splits_ > 1 ? tiles_ * splits_ : threads_; }
  std::int64_t worker_floats() const { return round_up(method_.scratch_floats, line_floats); }

  Tile tile_at(std::int64_t index) const {
    const std::int64_t group = index / channel_tiles_ / filter_tiles_;
    const std::int64_t channel = index % channel_tiles_ * method_.channels;
    const std::int64_t filter = index / channel_tiles_ % filter_tiles_ * method_.filters;
    return {group, channel, std::min(method_.channels, plan_.in_channels - channel),
            group * plan_.out_channels + filter,
            std::min(method_.filters, plan_.out_channels - filter)};
  }

  void sum(const KernelCall& call, const Tile& tile, std::int64_t split, float* sums,
           float* scratch) const {
    const std::int64_t first = split * method_.chunks / splits_;
    for (std::int64_t chunk = first; chunk < (split + 1) * method_.chunks / splits_; ++chunk) {
      method_.add({call.input<float>(1) + tile.group * plan_.in_channels + tile.channel,
                   call.input<float>(0) + tile.filter, tile.channels, tile.filters, chunk, sums,
                   chunk == first, scratch});
    }
  }

  std::int64_t rows_from(const Tile& tile, std::int64_t row) const {
    return std::min(strip_rows, tile.channels * plan_.taps() - row);
  }

  void add_splits(const Tile& tile, std::int64_t first_row, float* sums) const {
    for (std::int64_t split = 1; split < splits_; ++split) {
      for (std::int64_t row = first_row; row < first_row + rows_from(tile, first_row); ++row) {
        float* const to = sums + row * method_.sums_step;
        const float* const from = to + split * tiles_ * tile_floats_;
#pragma omp simd
        for (std::int64_t i = 0; i < tile.filters; ++i) to[i] += from[i];
      }
    }
  }

  void store_strip(const KernelCall& call, const Tile& tile, std::int64_t row,
                   const float* sums) const {
    float* const to = call.output<float>(0) + tile.filter * plan_.patch_size() +
                      tile.channel * plan_.taps() + row;
    kernel_.copy(
        {sums + row * method_.sums_step, tile.filters, rows_from(tile, row), 1, method_.sums_step},
        to, plan_.patch_size());
  }

  const Microkernel& kernel_ = microkernel();
  Plan plan_;
  WeightMethod method_;
  std::int64_t channel_tiles_;
  std::int64_t filter_tiles_;
  std::int64_t tiles_;
  std::int64_t tile_floats_;
  std::int64_t splits_;
  int threads_;
};

}  // namespace

Kernel prepare_weight_gradient(const Plan& plan, int threads) {
  const WeightMethod method = is_depthwise(plan)                   ? depthwise_weight_method(plan)
                              : suits_winograd_weight_method(plan) ? winograd_weight_method(plan)
                                                                   : direct_weight_method(plan);
  Plan tiled = plan;
  if (is_depthwise(plan)) tiled.out_channels *= std::exchange(tiled.groups, 1);
  const auto engine = std::make_shared<const WeightGradient>(tiled, method, threads);
  return {.run = [engine](const KernelCall& call) { engine->run(call); },
          .name = method.name + " " + target_name(microkernel().target),
          .scratch_bytes = engine->scratch_bytes(),
          .held_bytes = method.held_bytes};
}

}  // namespace tarn::cpu
