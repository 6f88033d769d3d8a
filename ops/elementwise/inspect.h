#pragma once

// What rules ask about the element-wise nodes of a bound graph.

#include <optional>

#include "ops/elementwise/plan.h"
#include "tarn/graph/rewrite.h"

namespace tarn::elementwise {

/// The plan of the node that gives `value`, if it is element-wise and reads all its operands. They
/// are its first inputs.
std::optional<Plan> plan_behind(const Symbol& value);

/// Whether that node computes `function`.
bool computes(const Symbol& value, Function function);

/// The one element of a fixed value.
std::optional<double> fixed_number(const RewriteContext& context, const Symbol& value);

}  // namespace tarn::elementwise
