#include "io/image/codec.h"

#include <cstdlib>
#include <limits>

#include "core/fail.h"
#include "core/memory_check.h"

namespace {

/// stb inflates a PNG's data for as long as there is more, whatever size its header has given.
thread_local std::size_t most_inflated_bytes = 0;

void* grow_within_limit(void* data, std::size_t bytes) {
  return bytes <= most_inflated_bytes ? std::realloc(data, bytes) : nullptr;
}

}  // namespace

// Static, so that a program may have a stb of its own.
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_ASSERT(condition) static_cast<void>(condition)
// Zeroed, because a damaged JPEG leaves parts unwritten.
#define STBI_MALLOC(bytes) std::calloc(bytes, 1)
#define STBI_REALLOC(data, bytes) grow_within_limit(data, bytes)
#define STBI_FREE(data) std::free(data)
#include <stb_image.h>

#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace tarn::images {
namespace {

constexpr int most_int = std::numeric_limits<int>::max();

[[noreturn]] void fail_to_decode() {
  const char* const reason = stbi_failure_reason();
  fail("the image is damaged, cut short or of a rare kind ({:?})", reason != nullptr ? reason : "");
}

}  // namespace

void require_at_most(std::int64_t most_pixels, std::int64_t height, std::int64_t width) {
  if (width > 0 && height > most_pixels / width) {
    fail("an image {} high and {} wide is above the limit of {} pixels", height, width,
         most_pixels);
  }
}

Tensor decode(std::string_view file, const Metadata& metadata, const LoadImageOptions& options) {
  const int channels = options.channels;
  if (file.size() > most_int) fail("an image file may have at most {} bytes", most_int);
  const auto* const bytes = reinterpret_cast<const stbi_uc*>(file.data());
  const auto size = static_cast<int>(file.size());
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, nullptr) == 0) fail_to_decode();
  require_at_most(options.most_pixels, height, width);
  const std::size_t pixel_count =
      static_cast<std::size_t>(width) * static_cast<std::size_t>(height);
  if (pixel_count > metadata.room_for_pixels) {
    fail("the image is cut short: it has too little data to be {} high and {} wide", height, width);
  }
  require_memory(static_cast<double>(pixel_count) * channels, "the image");
  // A pixel has at most 8 bytes and a row one more, and stb's buffers double.
  most_inflated_bytes = 20 * pixel_count + 2 * file.size() + (std::size_t{1} << 16);
  stbi_uc* const pixels = stbi_load_from_memory(bytes, size, &width, &height, nullptr, channels);
  if (pixels == nullptr) fail_to_decode();
  return Tensor::view(pixels, {{height, width, channels}, DType::uint8}, {},
                      std::shared_ptr<stbi_uc>(pixels, stbi_image_free));
}

std::string encode_png(const Tensor& image) {
  const Dims& shape = image.shape();
  // stb counts bytes in an int, and its buffers double.
  require_at_most(most_int / 4 / (shape[2] + 1), shape[0], shape[1]);
  const auto keep = [](void* file, void* bytes, int count) {
    static_cast<std::string*>(file)->assign(static_cast<char*>(bytes),
                                            static_cast<std::size_t>(count));
  };
  std::string file;
  stbi_write_png_to_func(keep, &file, static_cast<int>(shape[1]), static_cast<int>(shape[0]),
                         static_cast<int>(shape[2]), image.raw_data(), 0);
  if (file.empty()) fail("out of memory: cannot compress an image of the shape {}", shape);
  return file;
}

}  // namespace tarn::images
