#pragma once

// Kernels for any device, of which other kernels are made.

#include <span>

#include "tarn/graph/kernel.h"

namespace tarn {

/// The kernel of a registered operator with one output, for the device and settings of `like`.
Kernel prepare_step(const char* op, const Attributes& attributes,
                    std::span<const TensorType> inputs, Request request, const KernelSpec& like);

/// For an operator whose one output is sums that have no terms.
Kernel prepare_empty_sums(const KernelSpec& spec);

}  // namespace tarn
