#pragma once

#include "ops/conv/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::gpu {

/// Tarn's own kernels, which take any channels-first convolution at any address, but are far slower
/// than cuDNN.
Kernel prepare_direct_conv(conv_plan::Pass pass, const conv_plan::Plan& plan,
                           const KernelSpec& spec);

/// cuDNN, or `fallback` for the problems and addresses that it does not take.
Kernel prepare_cudnn_conv(conv_plan::Pass pass, const conv_plan::Plan& plan, const KernelSpec& spec,
                          const Kernel& fallback);

/// Sets each cell of `y` to its channel's bias, or adds that.
void spread_bias(const conv_plan::Plan& plan, const void* bias, void* y, bool add, Stream stream);

/// Along one axis, cell `i` of the destination takes cell `i + shift` of the source if that is
/// from 0 to below `end`, and otherwise zero.
struct AxisMove {
  std::int64_t source_size = 1;
  std::int64_t destination_size = 1;
  std::int64_t shift = 0;
  std::int64_t end = 1;
};

struct PlaneMove {
  DType dtype = DType::float32;
  std::int64_t planes = 1;
  AxisMove axes[3];
  bool add = false;
};

/// Pads or crops every plane of a tensor.
void move_planes(const PlaneMove& move, const void* source, void* destination, Stream stream);

}  // namespace tarn::gpu
