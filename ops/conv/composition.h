#pragma once

// Kernels that are made of other operators' kernels, on any device.

#include <span>

#include "ops/add_request.h"
#include "ops/conv/plan.h"

namespace tarn::conv_plan {

/// The kernel of a registered operator with one output, for the device and settings of `like`.
Kernel prepare_step(const char* op, const Attributes& attributes,
                    std::span<const TensorType> inputs, Request request, const KernelSpec& like);

/// Runs a pass in the layout that the spec does not have, on copies in scratch memory.
Kernel prepare_in_other_layout(Pass pass, const KernelSpec& spec, const PrepareFunction& prepare);

}  // namespace tarn::conv_plan
