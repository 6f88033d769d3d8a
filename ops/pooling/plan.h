#pragma once

// From options and shapes to the device-neutral Geometry.

#include <cstddef>

#include "ops/pooling/geometry.h"
#include "tarn/core/shape.h"
#include "tarn/core/tensor.h"
#include "tarn/graph/kernel.h"
#include "tarn/ops/pool_options.h"

namespace tarn::pooling {

/// The outputs of "Pooling". Only `max` has the last two.
enum Output : std::size_t { values_output, indices_output, workspace_output };

/// The inputs of "PoolingBackward" (dy, x, y) and of "MaxPoolingBackward" (dy, x, workspace).
/// A kernel gets x itself only if it is the former's and the type is `max` or `lp`, and y only for
/// `lp`. The former's y may be left out unless the type is `lp`.
enum BackwardInput : std::size_t { dy_input, x_input, saved_input };

/// The layout that a pooling takes `input` to have. Throws if the two disagree.
Layout layout_of(const Layout& option, const Shape& input);

/// Whether they are neighbours, in the order D, H, W.
bool keeps_spatial_axes_together(const Layout& layout);

/// Throws unless the layout keeps its spatial axes together.
int first_spatial_axis(const Layout& layout);

/// Checks the options, and gives the output's shape as far as the input's is known.
Shape output_shape(const PoolOptions& options, const Shape& input);

ChannelMap make_channel_map(const Layout& layout, const Dims& shape);

/// For options and an input that `output_shape` has accepted.
Geometry make_geometry(const PoolOptions& options, const TensorType& input);

/// Whether a forward pass is asked for its indices or its workspace. Throws if it is to add to
/// them.
bool is_written(const KernelSpec& spec, Output output);

}  // namespace tarn::pooling
