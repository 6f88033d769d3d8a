#pragma once

#include "ops/conv/plan.h"
#include "tarn/graph/kernel.h"

namespace tarn::cpu {

/// FCompute<Cpu> of "Conv". It packs the weights, and moves layouts, in scratch memory.
Kernel prepare_conv_forward(const KernelSpec& spec);

/// A float32, channels-last convolution that reads weights with their two channel axes swapped and
/// their taps reversed, as the gradient of an input does. Calls have the inputs (x, weights). The
/// plan's pads may be negative.
Kernel prepare_flipped_conv(const conv_plan::Plan& plan, Request request, int threads);

}  // namespace tarn::cpu
