#pragma once

// cuDNN pads both ends of an axis alike. Other paddings go through a padded copy of the input.

#include <algorithm>

#include "ops/conv/cuda/kernels.h"

namespace tarn::gpu {

/// Whether `pad_begin` at both ends gives the same windows.
inline bool pads_evenly(const pooling::Axis& axis) {
  const std::int64_t span = axis.in + 2 * axis.pad_begin - axis.extent();
  return axis.kept() == axis.in && span >= 0 && span / axis.stride + 1 == axis.out;
}

/// The same windows over an input that holds its padding, and nothing after the last window.
inline conv_plan::Plan with_padded_input(conv_plan::Plan plan) {
  for (pooling::Axis& axis : plan.axes) {
    axis.in = (axis.out - 1) * axis.stride + axis.extent();
    axis.pad_begin = axis.pad_end = 0;
  }
  return plan;
}

/// From the input of `plan` to that of `with_padded_input(plan)`.
inline PlaneMove padding_move(const conv_plan::Plan& plan) {
  const conv_plan::Plan padded = with_padded_input(plan);
  PlaneMove move{plan.dtype, plan.batch * plan.groups * plan.in_channels, {}};
  for (int i = 0; i < 3; ++i) {
    const pooling::Axis& axis = plan.axes[i];
    move.axes[i] = {axis.in, padded.axes[i].in, -axis.pad_begin, axis.kept()};
  }
  return move;
}

/// The way back, for a gradient.
inline PlaneMove cropping_move(const conv_plan::Plan& plan, bool add) {
  PlaneMove move = padding_move(plan);
  for (AxisMove& axis : move.axes) {
    axis = {axis.destination_size, axis.source_size, -axis.shift,
            std::min(axis.destination_size, axis.end - axis.shift)};
  }
  move.add = add;
  return move;
}

}  // namespace tarn::gpu
