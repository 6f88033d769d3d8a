#pragma once

#include <functional>

#include "tarn/graph/kernel.h"

namespace tarn {

using PrepareFunction = std::function<Kernel(const KernelSpec&)>;

/// Serves Request::add for an operator of one output whose kernels only move bytes, on any device:
/// they write into scratch, and Add does the rest.
PrepareFunction adding_through_scratch(PrepareFunction prepare_write);

}  // namespace tarn
