#pragma once

#include "ops/add_request.h"

namespace tarn::cpu {

/// Runs a float32 kernel of one output on float16 or bfloat16, through copies in scratch. The
/// result is rounded once, also if it is added. A float32 problem gets the kernel itself.
Kernel prepare_widened(const KernelSpec& spec, const PrepareFunction& prepare_float32,
                       int shape_only_input = -1);

}  // namespace tarn::cpu
