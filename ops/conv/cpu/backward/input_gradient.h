#pragma once

// The gradient of a convolution's input, for float32 and channels-last, and with no tensor empty.
// Calls have the inputs (dy, x, weights), of which x is not read.

#include "ops/conv/plan.h"

namespace tarn::cpu {

Kernel prepare_input_gradient(const conv_plan::Plan& plan, Request request, int threads);

/// Whether that picks the kernel below, whose weights may be packed ahead of the run.
bool takes_direct_input_gradient(const conv_plan::Plan& plan);

/// For weights of shape (M, C / groups, kernel...) as the one input.
Kernel prepare_input_gradient_packing(const Dims& weights, std::int64_t groups, int threads);
std::int64_t packed_input_gradient_size(const Dims& weights);
Kernel prepare_packed_input_gradient(const conv_plan::Plan& plan, Request request, int threads);

/// For one group of few channels.
Kernel prepare_narrow_input_gradient(const conv_plan::Plan& plan, Request request, int threads);

/// For one filter on each channel.
Kernel prepare_depthwise_input_gradient(const conv_plan::Plan& plan, Request request, int threads);

}  // namespace tarn::cpu
