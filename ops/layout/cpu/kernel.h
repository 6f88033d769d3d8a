#pragma once

#include "tarn/graph/kernel.h"

namespace tarn::layout::cpu {

/// FCompute<Cpu> of "ConvertLayout" and "ConvertLayoutBackward", for Request::write.
Kernel prepare(const KernelSpec& spec);

}  // namespace tarn::layout::cpu
