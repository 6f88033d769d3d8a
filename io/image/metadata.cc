#include "io/image/metadata.h"

#include <algorithm>
#include <cstdint>

#include "core/fail.h"
#include "io/deflate.h"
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

std::size_t bits_per_png_pixel(std::string_view header) {
  const std::size_t colour_type = number_at(header, 9, 1);
  const bool is_rgb = (colour_type & 3) == 2;
  const bool has_alpha = (colour_type & 4) != 0;
  return number_at(header, 8, 1) * ((is_rgb ? 3 : 1) + (has_alpha ? 1 : 0));
}

/// A chunk is its length, its type, its data and a checksum.
Metadata read_png_chunks(std::string_view file) {
  std::string_view header;
  std::string_view exif;
  std::size_t packed_bytes = 0;
  for (std::size_t chunk = 8; chunk < file.size(); chunk += 12 + number_at(file, chunk, 4)) {
    const std::string_view type = part(file, chunk + 4, 4);
    const std::string_view data = part(file, chunk + 8, number_at(file, chunk, 4));
    if (type == "IEND") break;
    if (data.size() < number_at(file, chunk, 4)) fail("the image is cut short");
    if (type == "IHDR") header = data;
    if (type == "eXIf" && exif.empty()) exif = data;
    if (type == "IDAT") packed_bytes += data.size();
  }
  return {orientation_in(exif),
          packed_bytes * most_inflation * 8 / std::max<std::size_t>(bits_per_png_pixel(header), 1)};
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
Metadata read_jpeg_segments(std::string_view file) {
  constexpr std::size_t huffman_tables = 0xC4;
  constexpr std::size_t first_restart = 0xD0;
  constexpr std::size_t end_of_image = 0xD9;
  constexpr std::size_t start_of_scan = 0xDA;
  constexpr std::size_t application_1 = 0xE1;
  constexpr std::string_view exif_mark = "Exif\0\0"sv;
  // A block of 8 by 8 takes at least a bit, and subsampling can halve the number of blocks.
  constexpr std::size_t most_pixels_per_byte = 1024;
  // A scan of a few bytes costs a pass over the whole image. Encoders write about ten.
  constexpr int most_scans = 256;
  std::string_view exif;
  int scans = 0;
  for (std::size_t place = 0; (place = file.find('\xFF', place)) != file.npos;) {
    const std::size_t marker = number_at(file, ++place, 1);
    if (marker == end_of_image) break;
    if (marker == 0 || marker == 0xFF || (marker >= first_restart && marker < end_of_image)) {
      continue;
    }
    const std::size_t length = std::max<std::size_t>(number_at(file, place + 1, 2), 2);
    const std::string_view data = part(file, place + 3, length - 2);
    if (marker == huffman_tables) check_huffman_tables(data);
    if (marker == start_of_scan && ++scans > most_scans) {
      fail("a JPEG image may have at most {} scans", most_scans);
    }
    if (marker == application_1 && exif.empty() && data.starts_with(exif_mark)) {
      exif = data.substr(exif_mark.size());
    }
    place += 1 + length;
  }
  return {orientation_in(exif), file.size() * most_pixels_per_byte};
}

}  // namespace

Metadata read_metadata(std::string_view file) {
  return looks_like_png(file) ? read_png_chunks(file) : read_jpeg_segments(file);
}

}  // namespace tarn::images
