#pragma once

#include "tarn/core/device.h"
#include "tarn/core/dtype.h"

namespace tarn::conv_plan {

/// The layout that convolution and its gradients ask for. On a CPU, only float64 has kernels for
/// channels-first. On a GPU, the tensor cores that cuDNN uses for the halves read channels-last,
/// and it would otherwise transpose around each call. It documents that layout for two spatial
/// axes.
inline bool is_faster_channels_last(Device device, DType dtype, int rank) {
  return device.is_cpu() ? dtype != DType::float64 : is_half(dtype) && rank == 4;
}

}  // namespace tarn::conv_plan
