#pragma once

// Depthwise convolution of one float32, channels-last image, on the calling thread.

#include <algorithm>
#include <cstdint>

#include "ops/conv/plan.h"
#include "ops/matmul/cpu/epilogue.h"

namespace tarn::cpu {

/// Whether each of several input channels has filters of its own. Windows so far apart that their
/// offsets could overflow are left to the general kernels.
inline bool is_depthwise(const conv_plan::Plan& plan) {
  const auto is_near = [](const pooling::Axis& axis) {
    return std::max({axis.stride, axis.dilation, axis.pad_begin}) < (1 << 20);
  };
  return plan.in_channels == 1 && plan.groups > 1 && std::ranges::all_of(plan.axes, is_near);
}

/// The output rows from `begin` up to `end`, of one plane.
struct DepthwiseRows {
  /// The whole image.
  const float* x = nullptr;
  std::int64_t plane = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// Weights and their gradients are [taps][output channels]. `y` and `dy` start at the first cell of
/// the rows, and so does the epilogue's residual. A plan may have any pads and output sizes.
struct DepthwiseKernels {
  void (*convolve)(const conv_plan::Plan&, const DepthwiseRows&, const float* weights, float* y,
                   std::int64_t y_cell_step, const Epilogue&);
  void (*add_weight_gradient)(const conv_plan::Plan&, const DepthwiseRows&, const float* dy,
                              float* sums);
};

/// For this plan and the active instruction set, so call it in the prepare phase.
DepthwiseKernels depthwise_kernels(const conv_plan::Plan& plan);

}  // namespace tarn::cpu
