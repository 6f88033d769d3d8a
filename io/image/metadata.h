#pragma once

#include <string_view>

namespace tarn::images {

/// The EXIF orientation of a PNG or JPEG file, from 1 to 8. It is 1, for upright, if the file has
/// none that can be read. Throws for a JPEG whose tables the decoder must not be given.
int scan_for_orientation(std::string_view file);

}  // namespace tarn::images
