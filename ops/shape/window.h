#pragma once

// Evenly spaced parts of tensors, as the pieces that copy or fill them.

#include "ops/layout/pieces.h"

namespace tarn::shapes {

/// Along each axis of a tensor, `sizes` positions that are `steps` apart.
struct Window {
  /// The whole tensor.
  explicit Window(const TensorType& tensor);

  /// Takes `size` positions of an axis.
  Window& narrow(int axis, std::int64_t start, std::int64_t size, std::int64_t step = 1);

  TensorType whole;
  Dims starts;
  Dims sizes;
  Dims steps;
};

/// Both have the same sizes.
layout::Piece copy_window(const Window& from, const Window& to, const layout::Route& route = {});
/// Pieces that cover all of the tensor but the window.
layout::Pieces fill_around(const Window& window, const layout::Route& fill);

}  // namespace tarn::shapes
