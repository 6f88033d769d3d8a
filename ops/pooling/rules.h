#pragma once

// How pooling takes part in optimisation.

#include <cstddef>
#include <vector>

#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"

namespace tarn::pooling {

/// The FCorrectLayout of an operator that has the forward pass's input at `x_position`.
FCorrectLayout::Value follow_input(std::size_t x_position);

/// Whether a max Pooling may have an empty window, whose result depends on the element type.
bool may_give_lowest(const Node& node);

/// The FSimplify of Pooling: takes in a Pad, where its own padding gives the same result.
std::vector<Symbol> fold_pad(const RewriteContext& context);

/// The FSimplify of MaxPoolingBackward. It must run in the order of the forward pass, whose
/// workspace it reads, so a Layout that only dy names may not keep it out of the layout pass.
std::vector<Symbol> drop_layout_of_gradient(const RewriteContext& context);

/// The FAbsorb of MaxPoolingBackward.
std::vector<Symbol> absorb_activation_gradient(const RewriteContext& reader, std::size_t input);

}  // namespace tarn::pooling
