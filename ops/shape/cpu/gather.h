#pragma once

#include "tarn/graph/kernel.h"

namespace tarn::shapes::cpu {

/// It does not serve Request::add.
Kernel prepare_gather(const KernelSpec& spec);
Kernel prepare_gather_backward(const KernelSpec& spec);

}  // namespace tarn::shapes::cpu
