#pragma once

// The parts of the shape family, which `register_shape` adds.

#include "tarn/graph/op.h"

namespace tarn::shapes {

void register_concat(Registry& registry);
void register_gather(Registry& registry);
void register_pad(Registry& registry);
void register_sizes(Registry& registry);
void register_slice(Registry& registry);
void register_tile(Registry& registry);
void register_transpose(Registry& registry);
void register_views(Registry& registry);

}  // namespace tarn::shapes
