#pragma once

// What the convolution operators share.

#include "ops/conv/plan.h"

namespace tarn::conv_plan {

/// Adds the operator of one pass, with its element types, options and gradient.
Op& add_op(Registry& registry, Pass pass, const char* name, const char* summary);

}  // namespace tarn::conv_plan
