#pragma once

// The passes that make a bound graph faster. What they do is declared by its operators.

#include "graph/passes/binding.h"
#include "graph/passes/folding.h"
#include "tarn/core/device.h"

namespace tarn {

/// All of them, in order.
void optimize(BoundGraph& graph, Folder& folder, const Registry& registry, Device device);

/// The pass of FCorrectLayout.
void choose_layouts(BoundGraph& graph, Folder& folder, const Registry& registry, Device device);

}  // namespace tarn
