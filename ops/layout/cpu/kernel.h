#pragma once

#include "ops/layout/pieces.h"

namespace tarn::layout::cpu {

/// The kernel that copies the pieces. It does not serve Request::add.
Kernel prepare(const Pieces& pieces, const KernelSpec& spec);

}  // namespace tarn::layout::cpu
