#include "io/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "core/memory_check.h"

namespace tarn {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

void require_written(bool succeeded) {
  if (!succeeded) fail("cannot write it: {}", last_error().message());
}

/// Beside `path`, because a rename cannot cross file systems. It is random because a killed process
/// may have left one, and process numbers repeat in containers.
std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".tarn-{:08x}{:08x}.tmp", random(), random());
}

constexpr const char* open_files = "/proc/self/fd";

/// A file with no name, of which a killed process leaves nothing. Null where there is no such
/// thing.
std::FILE* open_unnamed([[maybe_unused]] const std::filesystem::path& folder) {
#ifdef O_TMPFILE
  if (access(open_files, X_OK) != 0) return nullptr;
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor >= 0) return fdopen(descriptor, "wb");
#endif
  return nullptr;
}

/// Makes a rename last through a power cut, on the file systems that can.
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

}  // namespace

std::filesystem::path folder_of(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

InputFile::InputFile(const std::filesystem::path& path) {
  std::error_code error;
  size_ = bytes_left_ = std::filesystem::file_size(path, error);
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

template <class Buffer>
Buffer InputFile::read_as(std::size_t bytes) {
  require(bytes);
  require_memory(static_cast<double>(bytes), "reading it");
  Buffer data(bytes, typename Buffer::value_type{});
  read_into(data.data(), bytes);
  return data;
}

std::vector<std::byte> InputFile::read(std::size_t bytes) {
  return read_as<std::vector<std::byte>>(bytes);
}

std::string InputFile::read_text(std::size_t bytes) { return read_as<std::string>(bytes); }

std::string InputFile::peek(std::size_t bytes) {
  const std::streampos place = stream_.tellg();
  std::string text = read_text(std::min(bytes, bytes_left_));
  stream_.seekg(place);
  bytes_left_ += text.size();
  return text;
}

void InputFile::seek(std::size_t offset) {
  bytes_left_ = size_;
  require(offset);
  stream_.seekg(static_cast<std::streamoff>(offset));
  bytes_left_ -= offset;
}

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) fail("cannot write it: it is not a regular file");
  // A rename would replace even a write-protected file.
  if (exists) require_written(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0);
  file_.reset(open_unnamed(folder_of(path)));
  if (!file_) {
    temporary_ = temporary_beside(path);
    file_.reset(std::fopen(temporary_.c_str(), "wbx"));
    require_written(file_ != nullptr);
  }
  // A private file stays private.
  if (exists) fchmod(fileno(file_.get()), old.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  require_written(std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void OutputFile::finish() {
  const int descriptor = fileno(file_.get());
  require_written(std::fflush(file_.get()) == 0 && fsync(descriptor) == 0);
  if (temporary_.empty()) {
    // A link cannot replace a file, so it takes the rename too.
    temporary_ = temporary_beside(path_);
    const std::string unnamed = fmt::format("{}/{}", open_files, descriptor);
    require_written(
        linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0);
  }
  require_written(std::fclose(file_.release()) == 0);
}

void OutputFile::commit() {
  if (file_) finish();
  require_written(std::rename(temporary_.c_str(), path_.c_str()) == 0);
  temporary_.clear();
  sync_folder(folder_of(path_));
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  OutputFile file(path);
  file.write(std::as_bytes(std::span(contents)));
  file.commit();
}

}  // namespace tarn
