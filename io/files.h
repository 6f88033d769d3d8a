#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.h"

namespace tarn {

/// The folder that a file is in, which is "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// A regular file to read. It knows its size, so that a reader can check what a
/// header claims before it allocates.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::size_t bytes_left() const { return bytes_left_; }
  /// Throws if fewer bytes are left.
  void read_into(void* destination, std::size_t bytes);
  std::vector<std::byte> read(std::size_t bytes);
  std::string read_text(std::size_t bytes);
  /// The next bytes, or as many as are left. They stay to be read.
  std::string peek(std::size_t bytes);
  /// Goes on from this many bytes after the start.
  void seek(std::size_t offset);

 private:
  void require(std::size_t bytes) const;
  template <class Buffer>
  Buffer read_as(std::size_t bytes);

  std::ifstream stream_;
  std::size_t size_;
  std::size_t bytes_left_;
};

/// How Tarn writes every file. Until `commit`, the path keeps what it had, whether the disk fills
/// up, an error is thrown or the process is killed.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  /// Syncs the data to the disk and closes it, which is the last step that needs room. Of files
  /// that belong together, finish all before you commit any.
  void finish();
  /// Finishes the file if need be, and gives it the path.
  void commit();

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::filesystem::path path_;
  /// Empty while the data has no name.
  std::filesystem::path temporary_;
  std::unique_ptr<std::FILE, Closer> file_;
};

/// Through an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Runs `work`, and puts the path before the message of an Error that it throws.
template <class Work>
decltype(auto) with_path(const std::filesystem::path& path, const Work& work) {
  return with_context([&] { return path.string(); }, work);
}

}  // namespace tarn
