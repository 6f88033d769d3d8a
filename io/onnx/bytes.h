#pragma once

// Where a model's bytes lie. They are read straight into their tensors and never mapped, so that a
// model does not depend on its files once it is loaded.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

namespace tarn {

/// A stretch of a file or of memory.
struct Bytes {
  static Bytes of(std::span<const std::byte> memory);
  static Bytes of(const std::filesystem::path& path);

  /// Throws unless it lies within these.
  Bytes part(std::size_t offset, std::size_t count) const;
  /// Enough to tell what kind of file it is.
  std::string start() const;

  std::size_t size = 0;
  std::function<void(std::size_t offset, std::span<std::byte> into)> read;
};

/// The files that hold a model's external data.
class ExternalFiles {
 public:
  /// An empty `folder` means that there is none.
  explicit ExternalFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// The data that a tensor's `external_data` entries describe. Their length defaults to `needed`.
  Bytes find(const std::map<std::string, std::string>& entries, std::size_t needed);
  /// The size of all files that have been found so far.
  std::size_t bytes_seen() const { return bytes_seen_; }

 private:
  std::filesystem::path folder_;
  std::set<std::filesystem::path> seen_;
  std::size_t bytes_seen_ = 0;
};

}  // namespace tarn
