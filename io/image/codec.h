#pragma once

// All that Tarn uses of stb.

#include <cstdint>
#include <string>
#include <string_view>

#include "io/image/metadata.h"
#include "tarn/core/tensor.h"
#include "tarn/io/image.h"

namespace tarn::images {

/// Throws unless an image of this size is within the limit.
void require_at_most(std::int64_t most_pixels, std::int64_t height, std::int64_t width);

/// From the bytes of a PNG or JPEG file, to uint8 (height, width, channels).
Tensor decode(std::string_view file, const Metadata& metadata, const LoadImageOptions& options);

/// From a host image to the bytes of a file.
std::string encode_png(const Tensor& image);

}  // namespace tarn::images
