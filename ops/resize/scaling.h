#pragma once

// From Resize's options and inputs to the axes that it changes, and by how much.

#include <cstdint>
#include <optional>
#include <vector>

#include "tarn/core/shape.h"
#include "tarn/ops/resize.h"

namespace tarn::resizing {

struct Scaling {
  int axis = 0;
  /// These two are -1 while they are unknown.
  std::int64_t input = -1;
  std::int64_t output = -1;
  /// Not always `output / input`, because sizes are whole.
  double scale = 0;
  double region_start = 0;
  double region_end = 1;
};

/// `count` is the length of the target input, if the node has one. The axes are not negative.
Dims resized_axes(const ResizeOptions& options, const Shape& x,
                  std::optional<std::int64_t> count = {});

/// `target` and `region` are undefined if the node has none.
std::vector<Scaling> scalings_of(const ResizeOptions& options, const Shape& x, const Tensor& target,
                                 const Tensor& region);

/// `options.scale` as the float32 that a file can hold. It is rounded up, so that 0.7 of 10 is 7
/// in any precision.
float stored_scale(const ResizeOptions& options);

}  // namespace tarn::resizing
