#include "ops/conv/cpu/forward/method.h"

#include <algorithm>

#include "ops/conv/cpu/depthwise.h"
#include "ops/conv/cpu/forward/winograd_transforms.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {
namespace {

using conv_plan::Plan;

bool suits_winograd(const Plan& plan) {
  // The transforms take channels in whole vectors.
  return plan.groups == 1 && plan.in_channels >= 16 && plan.out_channels >= 16 &&
         plan.axes[0].dilation == 1 && conv_plan::slides_densely(plan.axes[1], 3) &&
         conv_plan::slides_densely(plan.axes[2], 3);
}

/// About how long it takes, in vector multiplications for each pair of an input channel and a
/// vector of output channels.
double cost(const Plan& plan, Algorithm algorithm, bool packs_in_each_run) {
  const std::int64_t tile = algorithm == Algorithm::direct ? 1 : tile_side(algorithm);
  const auto points = static_cast<double>((tile + 2) * (tile + 2));
  const auto tiles =
      static_cast<double>(plan.batch * plan.axes[0].out * ceil_div(plan.axes[1].out, tile) *
                          ceil_div(plan.axes[2].out, tile));
  const auto lanes = static_cast<double>(microkernel().lanes);
  // Weights come from memory while the products run. Writing them first stalls.
  const double fetch = 1.5 * lanes;
  const double packing = packs_in_each_run ? 1.5 * lanes : 0;
  const double transforms =
      algorithm == Algorithm::direct
          ? 0
          : 8 / static_cast<double>(plan.in_channels) + 8 / static_cast<double>(plan.out_channels);
  return points * (std::max(tiles, fetch) + packing + tiles * transforms);
}

class Depthwise final : public Method {
 public:
  using Method::Method;

  void compute(const Work& work) const override {
    const auto& [depth, height, width] = plan.axes;
    const auto* const x = static_cast<const float*>(work.x.pieces[0]);
    for (std::int64_t line = work.items.begin; line < work.items.end(); ++line) {
      const std::int64_t plane = line / height.out, row = line % height.out;
      const std::int64_t cell = line * width.out - work.first_cell;
      float* const y = work.y + cell * work.y_step;
      kernels_.convolve(plan,
                        {x + plane / depth.out * plan.input_cells() * plan.groups,
                         plane % depth.out, row, row + 1},
                        work.weights, y, work.y_step, work.epilogue.from(cell, 0));
      activation_.apply_formula(y, width.out, work.channels.size, work.y_step);
    }
  }

 private:
  DepthwiseKernels kernels_ = depthwise_kernels(plan);
};

}  // namespace

std::span<const std::string_view> enum_names(Algorithm) {
  static constexpr std::string_view names[] = {"direct", "depthwise", "Winograd 2x2",
                                               "Winograd 4x4"};
  return names;
}

Algorithm choose_algorithm(const Plan& plan, bool packs_in_each_run) {
  using enum Algorithm;
  if (is_depthwise(plan)) return depthwise;
  if (!suits_winograd(plan)) return direct;
  return std::ranges::min({direct, winograd2, winograd4}, {}, [&](Algorithm algorithm) {
    return cost(plan, algorithm, packs_in_each_run);
  });
}

bool streams_weights(const Plan& plan) {
  if (!suits_winograd(plan) || plan.axes[0].kernel > 1) return false;
  const std::int64_t planes = plan.batch * plan.axes[0].out;
  const std::int64_t tiles = planes * ceil_div<std::int64_t>(plan.axes[1].out, 4) *
                             ceil_div<std::int64_t>(plan.axes[2].out, 4);
  // The tiles' sums must fit the cache, and the tiles must be full enough to save multiplications.
  return plan.in_channels % streamed_channels == 0 &&
         tiles <= std::min<std::int64_t>(plan.out_channels / 2, 128) &&
         5 * (tiles + 4) <= plan.batch * plan.output_cells();
}

std::unique_ptr<Method> depthwise_method(const Plan& plan, const Activation& activation) {
  return std::make_unique<Depthwise>(plan, activation);
}

}  // namespace tarn::cpu
