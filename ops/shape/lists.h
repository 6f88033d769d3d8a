#pragma once

// Inputs that are lists of axes, sizes or positions.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tarn/graph/inference.h"
#include "tarn/graph/layout_choice.h"

namespace tarn::shapes {

/// Checks the list's type, and gives its entries if they are known yet.
std::optional<std::vector<std::int64_t>> given_list(const InferContext& context, int input,
                                                    const char* name);
/// The same for a list with at most one entry for each axis.
std::optional<Dims> given_dims(const InferContext& context, int input, const char* name);

/// Of an int64 or int32 tensor on the host.
std::vector<std::int64_t> entries_of(const Tensor& list);
inline Dims dims_of(const Tensor& list) { return Dims(entries_of(list)); }

/// For each input, its tensor if it is a constant, as FValueInputs are in a bound graph.
std::vector<Tensor> values_of(const Node& node);

/// The axes, counted from the start, or the first `count` if the list is empty. Throws unless there
/// are `count`, all different and in range.
Dims resolve_axes(const Dims& axes, int count, int rank);

/// `shape` with no size known along `axes`, or along any if those are not known either.
Shape forget_sizes(Shape shape, const std::optional<Dims>& axes = {});
/// Throws if the rank is out of range.
Shape shape_of_rank(std::int64_t rank);

/// The largest number of either type of list means the end of an axis in the direction of the step.
bool is_open_end(std::int64_t end);

/// Throws if the sum does not fit.
std::int64_t add_sizes(std::int64_t a, std::int64_t b);

/// For FCorrectLayout: the same node in the order of its first input. Shape-only inputs take that
/// order too, and `list` replaces the input `list_input`.
std::vector<Arranged> follow_first_input(const LayoutContext& context, int list_input,
                                         const Dims& list);
/// Where each of the axes lies in that order.
Dims positions_in_first_input(const LayoutContext& context, Dims axes);

}  // namespace tarn::shapes
