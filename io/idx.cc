#include "tarn/io/idx.h"

#include <zlib.h>

#include <memory>

#include "io/elements.h"
#include "io/files.h"

namespace tarn {
namespace {

/// A file that may be gzipped, so that its size is not known ahead.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path) {
    // zlib would take a folder or a pipe too, and give no reason if it failed.
    const InputFile readable(path);
    file_.reset(gzopen(path.c_str(), "rb"));
    if (!file_) fail("cannot read it");
  }

  /// Takes memory as the data arrives, because the header that asks for it may be wrong.
  std::vector<std::uint8_t> read(std::size_t bytes) {
    constexpr std::size_t chunk = std::size_t{1} << 20;
    std::vector<std::uint8_t> data;
    while (data.size() < bytes) {
      const std::size_t done = data.size();
      data.resize(std::min(bytes, done + chunk));
      const std::size_t end = done + read_some(data.data() + done, data.size() - done);
      if (end < data.size()) fail("the file is cut short: it holds {} of {} bytes", end, bytes);
    }
    return data;
  }

  /// Reaching the end is also what verifies the checksum.
  void require_end() {
    std::uint8_t byte = 0;
    if (read_some(&byte, 1) != 0) fail("the file holds more data than its header says");
  }

 private:
  struct Closer {
    void operator()(gzFile file) const { gzclose(file); }
  };

  std::size_t read_some(std::uint8_t* destination, std::size_t bytes) {
    const std::size_t count = gzfread(destination, 1, bytes, file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("the gzip data is cut short");
    if (status != Z_OK) fail("the gzip data is damaged: {}", zError(status));
    return count;
  }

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
  const std::vector<std::uint8_t> bytes = file.read(type.bytes());
  const Tensor tensor = Tensor::from({std::ssize(bytes)}, bytes).viewed_as(type);
  if (size_of(type.dtype) > 1) swap_byte_order(tensor);
  return tensor;
}

Tensor read_idx(const std::filesystem::path& path) {
  GzipFile file(path);
  const std::vector<std::uint8_t> magic = file.read(4);
  if (magic[0] != 0 || magic[1] != 0) fail("it is not an IDX file");
  TensorType type{.dtype = dtype_from_idx(magic[2])};
  const Tensor sizes = read_big_endian(file, {{magic[3]}, DType::uint32});
  for (const std::uint32_t size : sizes.to_vector<std::uint32_t>()) type.shape.push_back(size);
  const Tensor tensor = read_big_endian(file, type);
  file.require_end();
  return tensor;
}

}  // namespace

Tensor load_idx(const std::filesystem::path& path) {
  return with_path(path, [&] { return read_idx(path); });
}

}  // namespace tarn
