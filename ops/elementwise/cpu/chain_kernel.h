#pragma once

#include "ops/elementwise/chain.h"

namespace tarn::elementwise::cpu {

/// Whether the plan's rows are long enough for a chain to beat its steps alone.
bool suits_chain(const Plan& plan);

Kernel prepare_chain(const Chain& chain, const ChainWalk& walk, int threads);

}  // namespace tarn::elementwise::cpu
