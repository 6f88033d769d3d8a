#include "io/onnx/bytes.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "io/file_kinds.h"
#include "io/files.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;
using Entries = std::map<std::string, std::string>;

/// Symbolic links may lead anywhere: a Hugging Face cache is made of them.
fs::path checked_location(const Entries& entries) {
  const auto found = entries.find("location");
  if (found == entries.end() || found->second.empty()) fail("its external data has no location");
  const fs::path location = fs::path(found->second).lexically_normal();
  if (location.has_root_path() || *location.begin() == ".." ||
      found->second.find('\0') != std::string::npos) {
    fail("its external data must be within the model's folder, but is at \"{}\"", found->second);
  }
  return location;
}

std::size_t number_or(const Entries& entries, const char* key, std::size_t fallback) {
  const auto found = entries.find(key);
  if (found == entries.end()) return fallback;
  const char* const first = found->second.data();
  const char* const last = first + found->second.size();
  std::size_t number = 0;
  const auto [stop, error] = std::from_chars(first, last, number);
  if (error != std::errc() || stop != last) {
    fail("its external data has the {} \"{}\", which is not a count of bytes", key, found->second);
  }
  return number;
}

}  // namespace

Bytes Bytes::of(std::span<const std::byte> memory) {
  return {memory.size(), [memory](std::size_t offset, std::span<std::byte> into) {
            std::ranges::copy(memory.subspan(offset, into.size()), into.begin());
          }};
}

Bytes Bytes::of(const fs::path& path) {
  const auto file = std::make_shared<InputFile>(path);
  return {file->bytes_left(), [file](std::size_t offset, std::span<std::byte> into) {
            file->seek(offset);
            file->read_into(into.data(), into.size());
          }};
}

Bytes Bytes::part(std::size_t offset, std::size_t count) const {
  if (offset > size || count > size - offset) {
    fail("the file is cut short: it has {} bytes, but {} are needed from byte {} on", size, count,
         offset);
  }
  return {count, [whole = read, offset](std::size_t within, std::span<std::byte> into) {
            whole(offset + within, into);
          }};
}

std::string Bytes::start() const {
  std::string text(std::min(size, file_kind_bytes), '\0');
  read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

Bytes ExternalFiles::find(const Entries& entries, std::size_t needed) {
  const fs::path location = checked_location(entries);
  if (folder_.empty()) {
    fail("its data is in the external file \"{}\": set OnnxOptions::external_data_folder",
         location.string());
  }
  const std::size_t offset = number_or(entries, "offset", 0);
  const std::size_t length = number_or(entries, "length", needed);
  const fs::path path = folder_ / location;
  return with_path(path, [&] {
    const Bytes file = Bytes::of(path);
    // A pointer is long enough to pass for a small tensor.
    if (looks_like_lfs_pointer(file.start())) refuse_known_kind(file.start(), "a file of weights");
    if (seen_.insert(path).second) bytes_seen_ += file.size;
    return file.part(offset, length);
  });
}

}  // namespace tarn
