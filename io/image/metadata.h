#pragma once

#include <cstddef>
#include <string_view>

namespace tarn::images {

/// What a walk over the chunks of a PNG file or the segments of a JPEG file shows.
struct Metadata {
  /// EXIF's, from 1 to 8. It is 1, for upright, if the file has none that can be read.
  int orientation = 1;
  /// How many pixels the file's data could hold, however well it is compressed.
  std::size_t room_for_pixels = 0;
};

/// Throws for a file that the decoder must not be given.
Metadata read_metadata(std::string_view file);

}  // namespace tarn::images
