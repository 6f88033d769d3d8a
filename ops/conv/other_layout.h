#pragma once

#include "ops/add_request.h"
#include "ops/conv/plan.h"

namespace tarn::conv_plan {

/// Runs a pass in the layout that the spec does not have, on copies in scratch memory, on any
/// device.
Kernel prepare_in_other_layout(Pass pass, const KernelSpec& spec, const PrepareFunction& prepare);

}  // namespace tarn::conv_plan
