#pragma once

#include <vector>

#include "tarn/ops/resize.h"

namespace tarn::test {

/// A resize to `options.size` on `options.axes`, which are not negative.
struct ResizeProblem {
  Dims shape;
  ResizeOptions options;
  /// Starts and then ends, for tf_crop_and_resize.
  std::vector<float> region;

  Dims output_shape() const;
  /// These two use one dense matrix for each axis.
  std::vector<double> forward(std::vector<double> x) const;
  std::vector<double> backward(std::vector<double> dy) const;
};

}  // namespace tarn::test
