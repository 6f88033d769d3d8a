#pragma once

// From a reduction's options to the axes that it takes away, and the shape and layout it leaves.

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>

#include "tarn/graph/inference.h"
#include "tarn/graph/layout_choice.h"
#include "tarn/ops/reduce_options.h"

namespace tarn::reduce {

using AxisSet = std::bitset<max_rank>;

/// The options, with their axes taken from input `index` if the node has one. Nothing if that
/// input's value is not known yet.
std::optional<ReduceOptions> with_given_axes(const InferContext& context, int index);
ReduceOptions with_axes(ReduceOptions options, const Tensor& axes);

/// Throws for an axis that is out of range or given twice.
AxisSet reduced_axes(const ReduceOptions& options, const Shape& input);

/// It keeps the input's layout if it keeps the input's rank.
Shape reduced_shape(const ReduceOptions& options, const Shape& input);

/// What can be said of the result from the shape of the list of axes alone.
Shape reduced_shape_before_axes(const ReduceOptions& options, const Shape& input,
                                const Shape& axes);

/// FCorrectLayout for a reduction, which follows its input.
std::vector<Arranged> reduce_in_layout(Reduction reduction, const LayoutContext& context);

}  // namespace tarn::reduce
