#pragma once

#include "ops/pooling/cpu/strategy.h"
#include "tarn/graph/kernel.h"

namespace tarn::pooling::cpu {

/// Whether the task is a global `max` that records its choices, over planes large enough that the
/// reduce engine's `argmax` is the better way.
bool suits_argmax(const Task& task);

Kernel prepare_through_argmax(const Task& task, int threads);

}  // namespace tarn::pooling::cpu
