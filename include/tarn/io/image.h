#pragma once

// An image is a uint8 tensor of the shape (height, width, channels).

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tarn/core/tensor.h"
#include "tarn/ops/resize.h"

namespace tarn {

struct LoadImageOptions {
  /// Grey, grey and alpha, RGB or RGBA, whatever the file has. Alpha that is not wanted is dropped.
  int channels = 3;
  /// Turns a photograph upright, as its EXIF data says.
  bool orient = true;
  /// A larger image is refused before it is decoded.
  std::int64_t most_pixels = std::int64_t{1} << 27;
};

/// Loads a PNG or JPEG file, whatever its name. Samples of 16 bits keep their upper 8.
Tensor load_image(const std::filesystem::path& path, const LoadImageOptions& options = {});

/// Saves an image of 1 to 4 channels, or a (height, width) one. It appears whole or not at all.
void save_png(const Tensor& image, const std::filesystem::path& path);

struct ImageInputOptions {
  /// The image is scaled to cover this size, and its centre is cut out. A 0 follows the image.
  std::int64_t height = 0;
  std::int64_t width = 0;
  /// Scales the image's shorter side to this instead, as 256 before a crop of 224.
  std::int64_t shorter_side = 0;
  /// Scales the whole image to `height` and `width`, without keeping its aspect ratio.
  bool stretch = false;
  /// With antialiasing, as in Pillow.
  Interpolation interpolation = Interpolation::linear;
  /// Swaps red and blue, for models that were trained with OpenCV or Caffe.
  bool bgr = false;
  /// The result is `(pixel * scale - mean) / std`. The default is 1/255, or 1 for an integer type.
  std::optional<double> scale{};
  /// One number for each of the result's channels, or one for all.
  std::vector<double> mean{0};
  std::vector<double> std{1};
  bool channels_last = false;
  DType dtype = DType::float32;
};

/// A batch of one image for a model: (1, channels, height, width), or (1, height, width, channels).
Tensor image_input(const Tensor& image, const ImageInputOptions& options = {});

/// Loads the names of classes from a UTF-8 text file that has one on each line.
std::vector<std::string> load_labels(const std::filesystem::path& path);

}  // namespace tarn
