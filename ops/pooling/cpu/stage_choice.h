#pragma once

#include "ops/pooling/cpu/strategy.h"

namespace tarn::pooling::cpu {

/// Fills in the stages of a strategy that has its maps and its lane type.
void choose_stages(Strategy& strategy);

}  // namespace tarn::pooling::cpu
