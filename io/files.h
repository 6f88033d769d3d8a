#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <span>
#include <vector>

#include "core/fail.h"

namespace tarn {

/// A regular file, read from start to end. It knows its size, so that a reader can check what a
/// header claims before it allocates.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::size_t bytes_left() const { return bytes_left_; }
  /// Throws if fewer bytes are left.
  void read_into(void* destination, std::size_t bytes);
  std::vector<std::byte> read(std::size_t bytes);

 private:
  void require(std::size_t bytes) const;

  std::ifstream stream_;
  std::size_t bytes_left_;
};

/// Writes the parts one after another. The file appears whole or not at all.
void write_file(const std::filesystem::path& path,
                std::initializer_list<std::span<const std::byte>> parts);

/// Runs `work`, and puts the path before the message of an Error that it throws.
template <class Work>
decltype(auto) with_path(const std::filesystem::path& path, const Work& work) {
  return with_context([&] { return path.string(); }, work);
}

}  // namespace tarn
