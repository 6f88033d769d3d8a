#pragma once

#include <vector>

#include "tarn/graph/layout_choice.h"

namespace tarn::shapes {

/// FCorrectLayout of the views. Nothing moves if the axes that they merge lie next to each other in
/// memory, in their own order.
std::vector<Arranged> view_in_layout(const LayoutContext& context);

}  // namespace tarn::shapes
