#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tarn/ops/registry.h"

namespace tarn {

enum class Interpolation : std::uint8_t { nearest, linear, cubic };

/// Where output cell `i` lies in the input, for `n` input and `m` output cells.
enum class ResizeCoordinates : std::uint8_t {
  half_pixel,            ///< (i + 0.5) / scale - 0.5
  half_pixel_symmetric,  ///< the same, centred where n * scale is not whole
  pytorch_half_pixel,    ///< as half_pixel, but 0 if m is 1
  align_corners,         ///< i * (n - 1) / (m - 1)
  asymmetric,            ///< i / scale
  tf_half_pixel_for_nn,  ///< (i + 0.5) / scale
  tf_crop_and_resize,    ///< as align_corners, within a region
};

/// Which cell Interpolation::nearest takes.
enum class ResizeRounding : std::uint8_t {
  round_prefer_floor,
  round_prefer_ceil,
  floor,
  ceil,
  ceil_if_shrinking,  ///< and floor otherwise
};

/// How sizes are met. The last two scale all the axes alike.
enum class AspectRatio : std::uint8_t { stretch, not_larger, not_smaller };

std::span<const std::string_view> enum_names(Interpolation);
std::span<const std::string_view> enum_names(ResizeCoordinates);
std::span<const std::string_view> enum_names(ResizeRounding);
std::span<const std::string_view> enum_names(AspectRatio);

struct ResizeOptions {
  Interpolation mode = Interpolation::linear;
  /// In memory order. By default, as many as there are sizes: the spatial axes of a tensor with a
  /// Layout, and otherwise the last ones. One scale is for all the spatial axes.
  Dims axes{};
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  ResizeRounding rounding = ResizeRounding::round_prefer_floor;
  AspectRatio aspect_ratio = AspectRatio::stretch;
  /// Widens the filter on an axis that shrinks, so that every input cell counts.
  bool antialias = false;
  /// Leaves out cells beyond the edge, where the default repeats the edge.
  bool exclude_outside = false;
  /// PyTorch and OpenCV use -0.75, and Pillow and TensorFlow -0.5.
  double cubic_coefficient = -0.75;
  /// For where a region reaches beyond the input.
  double extrapolation_value = 0;
  /// `resize` and `rescale` set these.
  Dims size{};
  double scale = 0;

  bool operator==(const ResizeOptions&) const = default;
};

/// `resize(images, {224, 224}, {.antialias = true})`. Integers are rounded to nearest.
template <Operand V>
V resize(const V& x, const Dims& size, ResizeOptions options = {}) {
  options.size = size;
  return call_op("Resize", options, x);
}

/// To `floor(size * scale)`: `rescale(features, 2, {.mode = Interpolation::nearest})`.
template <Operand V>
V rescale(const V& x, double scale, ResizeOptions options = {}) {
  options.scale = scale;
  return call_op("Resize", options, x);
}

/// `target` is a vector that may be computed: sizes if it holds integers, and otherwise scales.
template <Operand X, Operand T>
ResultOf<X, T> resize_to(const X& x, const T& target, const ResizeOptions& options = {}) {
  return call_op("Resize", options, x, target);
}

/// Samples a region. It has each axis's start and then each axis's end, where 0 is the first cell
/// and 1 the last.
template <Operand X, Operand T, Operand R>
ResultOf<X, T, R> crop_and_resize(const X& x, const T& target, const R& region,
                                  ResizeOptions options = {}) {
  options.coordinates = ResizeCoordinates::tf_crop_and_resize;
  return call_op("Resize", options, x, target, region);
}

}  // namespace tarn
