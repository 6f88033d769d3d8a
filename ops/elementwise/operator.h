#pragma once

// What all element-wise operators share: inference, layouts, and kernels made from a Plan.

#include <span>
#include <string>
#include <vector>

#include "ops/elementwise/plan.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/graph/rewrite.h"

namespace tarn::elementwise {

/// Every type but bool, which is the last.
inline constexpr auto numeric_dtypes = std::span(all_dtypes).first<all_dtypes.size() - 1>();

/// Broadcasts by NumPy's rules. The result keeps a layout tag that still names all of its axes.
Shape broadcast_shapes(std::span<const ValueType> inputs);

/// The element type of the inputs from `first` on. Throws if they differ.
DType common_type(const InferContext& context, int first = 0);

/// The FCorrectLayout of an operator whose inputs broadcast, and whose options name no axis.
std::vector<Arranged> follow_largest_input(const LayoutContext& context);

/// The FSimplify of an operator that changes nothing if its result has its first input's type.
std::vector<Symbol> skip_if_same_type(const RewriteContext& context);

/// Adds an operator with its CPU kernel, and with the FPlan from which a GPU makes its own.
Op& add_planned_op(Registry& registry, const std::string& name, std::string summary,
                   FPlan::Value plan);

/// The same for an operator whose inputs broadcast with each other. It runs in any layout, and in
/// place.
Op& add_broadcasting_op(Registry& registry, const std::string& name, std::string summary,
                        int input_count, FPlan::Value plan);

/// The FPlan of an operator that has no options.
FPlan::Value plan_of(Function function);

/// The FInferType of an operator whose inputs and output have one type.
std::vector<DType> infer_common_type(const InferContext& context);
/// The FInferType of an operator that gives bool for inputs of one type.
std::vector<DType> infer_bool(const InferContext& context);

}  // namespace tarn::elementwise
