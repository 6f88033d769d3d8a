#include "io/files.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace tarn {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

/// Beside `path`, because a rename cannot cross file systems.
std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  static std::atomic<unsigned> count{0};
  return path.parent_path() / fmt::format(".tarn-{}-{}.tmp", getpid(), count++);
}

std::error_code write_and_close(std::FILE* file,
                                std::initializer_list<std::span<const std::byte>> parts) {
  std::error_code error;
  for (const auto part : parts) {
    if (error || part.empty()) continue;
    if (std::fwrite(part.data(), 1, part.size(), file) != part.size()) error = last_error();
  }
  if (std::fclose(file) != 0 && !error) error = last_error();
  return error;
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) {
  std::error_code error;
  bytes_left_ = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) fail("cannot read it: it is not a regular file");
  if (error) fail("cannot read it: {}", error.message());
  stream_.open(path, std::ios::binary);
  if (!stream_) fail("cannot read it: {}", last_error().message());
}

void InputFile::require(std::size_t bytes) const {
  if (bytes > bytes_left_) {
    fail("the file is cut short: {} more bytes are needed, but {} are left", bytes, bytes_left_);
  }
}

void InputFile::read_into(void* destination, std::size_t bytes) {
  require(bytes);
  if (!stream_.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes))) {
    fail("cannot read it: got {} of {} bytes", stream_.gcount(), bytes);
  }
  bytes_left_ -= bytes;
}

std::vector<std::byte> InputFile::read(std::size_t bytes) {
  require(bytes);
  std::vector<std::byte> data(bytes);
  read_into(data.data(), bytes);
  return data;
}

void write_file(const std::filesystem::path& path,
                std::initializer_list<std::span<const std::byte>> parts) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) fail("cannot write it: it is not a regular file");
  const std::filesystem::path temporary = temporary_beside(path);
  std::FILE* const file = std::fopen(temporary.c_str(), "wbx");
  if (file == nullptr) fail("cannot write it: {}", last_error().message());
  std::error_code error = write_and_close(file, parts);
  if (!error) std::filesystem::rename(temporary, path, error);
  if (!error) return;
  std::filesystem::remove(temporary, ignored);
  fail("cannot write it: {}", error.message());
}

}  // namespace tarn
