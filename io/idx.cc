#include "tarn/io/idx.h"

#include <zlib.h>

#include <algorithm>
#include <memory>

#include "io/deflate.h"
#include "io/elements.h"
#include "io/files.h"

namespace tarn {
namespace {

/// A file that may be gzipped, so that its size is not known ahead.
class GzipFile {
 public:
  // zlib would take a folder or a pipe too, and give no reason if it failed.
  explicit GzipFile(const std::filesystem::path& path)
      : stored_(path), stored_bytes_(stored_.bytes_left()), file_(gzopen(path.c_str(), "rb")) {
    if (!file_) fail("cannot read it");
  }

  void read_into(std::span<std::byte> bytes) { require_count(read_some(bytes), bytes.size()); }

  /// Throws if fewer bytes are left, without taking memory for them.
  void require(std::size_t bytes) {
    const z_off_t place = gztell(file_.get());
    const auto done = static_cast<std::size_t>(place);
    if (gzdirect(file_.get()) != 0) return require_count(stored_bytes_ - done, bytes);
    if (bytes / most_inflation > stored_bytes_) {
      fail("the file is cut short: {} bytes of gzip data cannot hold {}", stored_bytes_, bytes);
    }
    if (stated_size() == static_cast<std::uint32_t>(done + bytes)) return;
    // It is damaged, or made of several parts.
    require_count(skip(bytes), bytes);
    gzseek(file_.get(), place, SEEK_SET);
  }

  /// Reaching the end is also what verifies the checksum.
  void require_end() {
    if (skip(1) != 0) fail("the file holds more data than its header says");
  }

 private:
  struct Closer {
    void operator()(gzFile file) const { gzclose(file); }
  };

  static void require_count(std::size_t held, std::size_t wanted) {
    if (held < wanted) fail("the file is cut short: it holds {} of {} bytes", held, wanted);
  }

  /// Each part of a gzip file ends in the low bits of its inflated size.
  std::uint32_t stated_size() {
    std::uint32_t size = 0;
    stored_.seek(stored_bytes_ - sizeof size);
    stored_.read_into(&size, sizeof size);
    return size;
  }

  std::size_t skip(std::size_t bytes) {
    std::vector<std::byte> chunk(std::min(bytes, std::size_t{1} << 16));
    std::size_t done = 0;
    while (const std::size_t count =
               read_some(std::span(chunk).first(std::min(chunk.size(), bytes - done)))) {
      done += count;
    }
    return done;
  }

  std::size_t read_some(std::span<std::byte> bytes) {
    const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("the gzip data is cut short");
    if (status != Z_OK) fail("the gzip data is damaged: {}", zError(status));
    return count;
  }

  InputFile stored_;
  std::size_t stored_bytes_;
  std::unique_ptr<gzFile_s, Closer> file_;
};

DType dtype_from_idx(std::uint8_t code) {
  switch (code) {
    case 0x08: return DType::uint8;
    case 0x09: return DType::int8;
    case 0x0B: return DType::int16;
    case 0x0C: return DType::int32;
    case 0x0D: return DType::float32;
    case 0x0E: return DType::float64;
    default: fail("it is not an IDX file: {:#04x} is no element type", code);
  }
}

Tensor read_big_endian(GzipFile& file, const TensorType& type) {
  const Tensor tensor = Tensor::empty(type);
  file.read_into(bytes_of(tensor));
  if (size_of(type.dtype) > 1) swap_byte_order(tensor);
  return tensor;
}

Tensor read_idx(const std::filesystem::path& path) {
  GzipFile file(path);
  const auto magic = read_big_endian(file, {{4}, DType::uint8}).to_vector<std::uint8_t>();
  if (magic[0] != 0 || magic[1] != 0) fail("it is not an IDX file");
  TensorType type{.dtype = dtype_from_idx(magic[2])};
  const Tensor sizes = read_big_endian(file, {{magic[3]}, DType::uint32});
  for (const std::uint32_t size : sizes.to_vector<std::uint32_t>()) type.shape.push_back(size);
  file.require(type.bytes());
  const Tensor tensor = read_big_endian(file, type);
  file.require_end();
  return tensor;
}

}  // namespace

Tensor load_idx(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_idx(path); });
}

}  // namespace tarn
