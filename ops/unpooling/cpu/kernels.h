#pragma once

#include "ops/unpooling/plan.h"

namespace tarn::unpooling::cpu {

/// FCompute<Cpu> of "MaxUnpool" and "MaxUnpoolBackward", for Request::write.
Kernel prepare(const KernelSpec& spec, Direction direction);

}  // namespace tarn::unpooling::cpu
