#pragma once

// FCompute<Cpu> of "Pooling", "PoolingBackward" and "MaxPoolingBackward".

#include "tarn/graph/kernel.h"

namespace tarn::pooling::cpu {

Kernel prepare_forward(const KernelSpec& spec);
Kernel prepare_backward(const KernelSpec& spec);
Kernel prepare_backward_from_workspace(const KernelSpec& spec);

}  // namespace tarn::pooling::cpu
