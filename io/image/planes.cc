#include "io/image/planes.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "io/elements.h"
#include "io/image/codec.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/unary.h"

namespace tarn::images {
namespace {

template <class Word>
void flip_rows(const Tensor& from, const Tensor& to, std::int64_t width) {
  const auto* const source = static_cast<const Word*>(from.raw_data());
  auto* const target = static_cast<Word*>(to.raw_data());
  for (std::int64_t row = 0, size = from.size(); row < size; row += width) {
    std::reverse_copy(source + row, source + row + width, target + row);
  }
}

template <class T>
void scale_plane(const T* from, float* to, std::int64_t count, double factor, double offset) {
  std::transform(from, from + count, to,
                 [a = static_cast<float>(factor), b = static_cast<float>(offset)](T value) {
                   return static_cast<float>(value) * a + b;
                 });
}

double of_channel(std::span<const double> values, std::int64_t channel, std::int64_t channels) {
  if (values.size() == 1) return values[0];
  if (std::ssize(values) != channels) {
    fail("mean and std need one number, or one for each of {} channel(s), but got ({})", channels,
         fmt::join(values, ", "));
  }
  return values.data()[channel];
}

}  // namespace

Size size_of_planes(const Tensor& planes) {
  if (planes.rank() != 3 || planes.size() == 0) {
    fail("an image must have the shape (channels, height, width), but this is {}", planes.type());
  }
  return {planes.shape()[1], planes.shape()[2]};
}

void require_possible(Size size) {
  if (size.height < 1 || size.width < 1) {
    fail("an image cannot be {} high and {} wide", size.height, size.width);
  }
  require_at_most(std::int64_t{1} << 28, size.height, size.width);
}

Size with_shorter_side(Size size, std::int64_t side) {
  require_possible({side, side});
  const std::int64_t shorter = std::min(size.height, size.width);
  return {size.height * side / shorter, size.width * side / shorter};
}

Tensor planes_of(const Tensor& image) { return transpose(image, {2, 0, 1}); }

Tensor resized(const Tensor& planes, Size size, Interpolation mode) {
  require_possible(size);
  require_possible({size_of_planes(planes).height, size.width});
  const ResizeOptions options{.mode = mode,
                              .rounding = ResizeRounding::round_prefer_ceil,
                              .antialias = mode != Interpolation::nearest,
                              .exclude_outside = true,
                              .cubic_coefficient = -0.5};
  // Pillow rounds and clamps to bytes between the axes, which a model's scores show.
  const Tensor source =
      planes.dtype() == DType::uint8 ? resize(planes, {size.width}, options) : planes;
  return resize(source, {size.height, size.width}, options);
}

Tensor cropped(const Tensor& planes, std::int64_t top, std::int64_t left, Size size) {
  const auto [height, width] = size_of_planes(planes);
  const std::int64_t channels = planes.shape()[0];
  const Tensor result = Tensor::zeros({channels, size.height, size.width}, planes.dtype());
  const auto element = static_cast<std::int64_t>(size_of(planes.dtype()));
  const std::int64_t first = std::max<std::int64_t>(left, 0);
  const std::int64_t columns = std::min(left + size.width, width) - first;
  const std::byte* const from = bytes_of(planes).data();
  std::byte* const to = bytes_of(result).data();
  for (std::int64_t channel = 0; columns > 0 && channel < channels; ++channel) {
    for (auto y = std::max<std::int64_t>(top, 0); y < std::min(top + size.height, height); ++y) {
      std::memcpy(to + ((channel * size.height + y - top) * size.width + first - left) * element,
                  from + ((channel * height + y) * width + first) * element,
                  static_cast<std::size_t>(columns * element));
    }
  }
  return result;
}

Tensor center_cropped(const Tensor& planes, Size size) {
  require_possible(size);
  // As in torchvision: half of an odd margin goes to even, and half of a shortfall towards zero.
  const auto start = [](std::int64_t margin) {
    return margin < 0 ? margin / 2 : std::llrint(static_cast<double>(margin) / 2);
  };
  const auto [height, width] = size_of_planes(planes);
  return cropped(planes, start(height - size.height), start(width - size.width), size);
}

Tensor flipped(const Tensor& planes) {
  const std::int64_t width = size_of_planes(planes).width;
  const Tensor result = Tensor::empty(planes.type());
  switch (size_of(planes.dtype())) {
    case 1: flip_rows<std::uint8_t>(planes, result, width); break;
    case 2: flip_rows<std::uint16_t>(planes, result, width); break;
    case 4: flip_rows<std::uint32_t>(planes, result, width); break;
    default: flip_rows<std::uint64_t>(planes, result, width);
  }
  return result;
}

void check_statistics(std::span<const double> mean, std::span<const double> deviation) {
  if (!std::ranges::all_of(mean, [](double value) { return std::isfinite(value); }) ||
      !std::ranges::all_of(deviation, [](double value) { return std::isnormal(value); })) {
    fail("mean and std must be finite, and std not 0, but they are ({}) and ({})",
         fmt::join(mean, ", "), fmt::join(deviation, ", "));
  }
}

Tensor normalized(const Tensor& planes, double scale, std::span<const double> mean,
                  std::span<const double> deviation) {
  if (planes.dtype() != DType::uint8 && planes.dtype() != DType::float32) {
    return normalized(cast(planes, DType::float32), scale, mean, deviation);
  }
  const Tensor result = Tensor::empty(planes.shape(), DType::float32);
  const std::int64_t channels = planes.rank() > 0 ? planes.shape()[0] : 1;
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    const std::int64_t count = planes.size() / channels;
    const double divisor = of_channel(deviation, channel, channels);
    const double offset = -of_channel(mean, channel, channels) / divisor;
    float* const to = result.data<float>() + channel * count;
    if (planes.dtype() == DType::uint8) {
      scale_plane(planes.data<std::uint8_t>() + channel * count, to, count, scale / divisor,
                  offset);
    } else {
      scale_plane(planes.data<float>() + channel * count, to, count, scale / divisor, offset);
    }
  }
  return result;
}

}  // namespace tarn::images
