#include "tarn/io/image.h"

#include <algorithm>
#include <cmath>

#include "io/elements.h"
#include "io/file_kinds.h"
#include "io/files.h"
#include "io/image/codec.h"
#include "io/image/metadata.h"
#include "io/image/planes.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn {
namespace {

using namespace images;

Tensor upright(Tensor image, int orientation) {
  if (orientation == 1) return image;
  if (orientation >= 5) image = transpose(image, {1, 0, 2});
  const auto row_bytes = static_cast<std::size_t>(image.shape()[1] * image.shape()[2]);
  const std::span<std::byte> bytes = bytes_of(image);
  const auto reverse_each = [&](std::size_t length) {
    for (auto rest = bytes; !rest.empty(); rest = rest.subspan(length)) {
      std::ranges::reverse(rest.first(length));
    }
  };
  // To reverse the order of parts, reverse the whole and then each part.
  const bool flips_columns = orientation % 4 == 2 || orientation % 4 == 3;
  const bool flips_rows = orientation % 4 == 3 || orientation % 4 == 0;
  if (flips_rows) reverse_each(bytes.size());
  if (flips_rows != flips_columns) reverse_each(row_bytes);
  if (flips_columns) reverse_each(static_cast<std::size_t>(image.shape()[2]));
  return image;
}

Tensor read_image(const std::filesystem::path& path, const LoadImageOptions& options) {
  if (options.channels < 1 || options.channels > 4) {
    fail("an image has 1 to 4 channels, not {}", options.channels);
  }
  InputFile file(path);
  const std::string start = file.peek(file_kind_bytes);
  if (!looks_like_png(start) && !looks_like_jpeg(start)) {
    refuse_known_kind(start, "a PNG or JPEG image");
    fail("it is not a PNG or JPEG image");
  }
  const std::string bytes = file.read_text(file.bytes_left());
  const Metadata metadata = read_metadata(bytes);
  return upright(decode(bytes, metadata, options), options.orient ? metadata.orientation : 1);
}

/// On the host, with three axes.
Tensor checked_image(const Tensor& image) {
  Dims shape = image.shape();
  if (shape.size() == 2) shape.push_back(1);
  if (image.dtype() != DType::uint8 || shape.size() != 3 || shape[2] > 4 || image.size() == 0) {
    fail("an image must be uint8 (height, width, channels) with 1 to 4 channels, but this is {}",
         image.type());
  }
  return image.to(Device::cpu()).viewed_as({shape, DType::uint8});
}

/// The size before the crop.
Size scaled_size(Size image, const ImageInputOptions& options) {
  const Size wanted{options.height, options.width};
  if (options.stretch) {
    if (options.shorter_side != 0) fail("an image cannot both be stretched and keep its shape");
    return {wanted.height != 0 ? wanted.height : image.height,
            wanted.width != 0 ? wanted.width : image.width};
  }
  if (options.shorter_side != 0) return with_shorter_side(image, options.shorter_side);
  if (wanted.height == 0 && wanted.width == 0) return image;
  if (wanted.height * image.width >= wanted.width * image.height) {
    return {wanted.height, std::max<std::int64_t>(image.width * wanted.height / image.height, 1)};
  }
  return {std::max<std::int64_t>(image.height * wanted.width / image.width, 1), wanted.width};
}

Tensor fitted(const Tensor& planes, const ImageInputOptions& options) {
  require_possible(
      {options.height != 0 ? options.height : 1, options.width != 0 ? options.width : 1});
  const Size scaled = scaled_size(size_of_planes(planes), options);
  return center_cropped(resized(planes, scaled, options.interpolation),
                        {options.height != 0 ? options.height : scaled.height,
                         options.width != 0 ? options.width : scaled.width});
}

void swap_red_and_blue(const Tensor& planes) {
  if (planes.shape()[0] < 3) return;
  std::uint8_t* const red = planes.data<std::uint8_t>();
  const std::int64_t count = planes.size() / planes.shape()[0];
  std::swap_ranges(red, red + count, red + 2 * count);
}

}  // namespace

Tensor load_image(const std::filesystem::path& path, const LoadImageOptions& options) {
  return with_path(path, [&] { return read_image(path, options); });
}

void save_png(const Tensor& image, const std::filesystem::path& path) {
  with_path(path, [&] { write_file(path, encode_png(checked_image(image))); });
}

Tensor image_input(const Tensor& image, const ImageInputOptions& options) {
  check_statistics(options.mean, options.std);
  const double scale = options.scale.value_or(is_floating(options.dtype) ? 1.0 / 255 : 1);
  if (!std::isfinite(scale)) fail("the scale must be finite, but is {}", scale);
  Tensor x = fitted(planes_of(checked_image(image)), options);
  if (options.bgr) swap_red_and_blue(x);
  x = normalized(x, scale, options.mean, options.std);
  if (options.channels_last) x = transpose(x, {1, 2, 0});
  x = cast(is_floating(options.dtype) ? x : round(x), options.dtype);
  return x.viewed_as({{1, x.shape()[0], x.shape()[1], x.shape()[2]}, x.dtype()});
}

}  // namespace tarn
