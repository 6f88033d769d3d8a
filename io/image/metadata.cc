#include "io/image/metadata.h"

#include <algorithm>
#include <cstdint>

#include "core/fail.h"
#include "io/file_kinds.h"

namespace tarn::images {
namespace {

using namespace std::string_view_literals;

/// Bytes beyond the end count as zeros.
std::size_t number_at(std::string_view bytes, std::size_t offset, std::size_t width,
                      bool is_big_endian = true) {
  std::size_t number = 0;
  for (std::size_t i = 0; i < width; ++i) {
    const std::size_t place = offset + (is_big_endian ? i : width - 1 - i);
    number = number << 8 | (place < bytes.size() ? static_cast<std::uint8_t>(bytes[place]) : 0U);
  }
  return number;
}

std::string_view part(std::string_view bytes, std::size_t offset, std::size_t length) {
  return bytes.substr(std::min(offset, bytes.size()), length);
}

/// EXIF data is a TIFF header, and then a directory of entries of 12 bytes.
int orientation_in(std::string_view exif) {
  constexpr std::size_t orientation_tag = 0x0112;
  const auto number = [&](std::size_t offset, std::size_t width) {
    return number_at(exif, offset, width, exif.starts_with("MM"));
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    const std::size_t value = number(entry + 8, 2);
    if (number(entry, 2) == orientation_tag && value >= 1 && value <= 8) {
      return static_cast<int>(value);
    }
  }
  return 1;
}

/// A chunk is its length, its type, its data and a checksum.
std::string_view exif_of_png(std::string_view file) {
  for (std::size_t chunk = 8; chunk < file.size(); chunk += 12 + number_at(file, chunk, 4)) {
    if (part(file, chunk + 4, 4) == "eXIf") return part(file, chunk + 8, number_at(file, chunk, 4));
  }
  return {};
}

/// stb before 2.28 writes beyond its arrays for a table of more than 256 codes.
void check_huffman_tables(std::string_view tables) {
  while (!tables.empty()) {
    std::size_t codes = 0;
    for (std::size_t length = 1; length <= 16; ++length) codes += number_at(tables, length, 1);
    if (codes > 256 || 17 + codes > tables.size()) fail("the image is damaged (a Huffman table)");
    tables.remove_prefix(17 + codes);
  }
}

/// A segment is 0xFF, a marker, and for most markers a length that counts itself.
std::string_view exif_of_jpeg(std::string_view file) {
  constexpr std::size_t huffman_tables = 0xC4;
  constexpr std::size_t first_restart = 0xD0;
  constexpr std::size_t end_of_image = 0xD9;
  constexpr std::size_t application_1 = 0xE1;
  constexpr std::string_view exif_mark = "Exif\0\0"sv;
  std::string_view exif;
  for (std::size_t place = 0; (place = file.find('\xFF', place)) != file.npos;) {
    const std::size_t marker = number_at(file, ++place, 1);
    if (marker == end_of_image) break;
    if (marker == 0 || marker == 0xFF || (marker >= first_restart && marker < end_of_image))
      continue;
    const std::size_t length = std::max<std::size_t>(number_at(file, place + 1, 2), 2);
    const std::string_view data = part(file, place + 3, length - 2);
    if (marker == huffman_tables) check_huffman_tables(data);
    if (marker == application_1 && exif.empty() && data.starts_with(exif_mark)) {
      exif = data.substr(exif_mark.size());
    }
    place += 1 + length;
  }
  return exif;
}

}  // namespace

int scan_for_orientation(std::string_view file) {
  return orientation_in(looks_like_png(file) ? exif_of_png(file) : exif_of_jpeg(file));
}

}  // namespace tarn::images
