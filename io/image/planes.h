#pragma once

// Steps on one host image with the axes (channels, height, width). Each gives a new tensor. They
// are plain loops, because for a small image an operator's call would cost more than its work.

#include <cstdint>
#include <span>

#include "tarn/core/tensor.h"
#include "tarn/ops/resize.h"

namespace tarn::images {

struct Size {
  std::int64_t height = 0;
  std::int64_t width = 0;
};

/// Throws unless the tensor has three axes and some elements.
Size size_of_planes(const Tensor& planes);

/// Throws unless both are above 0 and their product is of a possible image.
void require_possible(Size size);

/// `size` with its shorter side scaled to `side`, and the other rounded down as in torchvision.
Size with_shorter_side(Size size, std::int64_t side);

/// From (height, width, channels).
Tensor planes_of(const Tensor& image);

/// With Pillow's filters.
Tensor resized(const Tensor& planes, Size size, Interpolation mode);

/// What lies outside the image is zero.
Tensor cropped(const Tensor& planes, std::int64_t top, std::int64_t left, Size size);
Tensor center_cropped(const Tensor& planes, Size size);

/// Left to right.
Tensor flipped(const Tensor& planes);

/// Throws unless all are finite, and no deviation is 0.
void check_statistics(std::span<const double> mean, std::span<const double> deviation);

/// float32 `(x * scale - mean) / deviation`, with one number for each channel or one for all.
Tensor normalized(const Tensor& planes, double scale, std::span<const double> mean,
                  std::span<const double> deviation);

}  // namespace tarn::images
