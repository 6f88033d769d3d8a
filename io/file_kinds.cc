#include "io/file_kinds.h"

#include "core/fail.h"

namespace tarn {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view lfs_mark = "version https://git-lfs.";
constexpr std::string_view png_mark = "\x89PNG\r\n\x1A\n";
constexpr std::string_view jpeg_mark = "\xFF\xD8\xFF";
constexpr std::string_view zip_mark = "PK\x03\x04";
constexpr std::string_view checkpoint_advice =
    "; convert it in PyTorch, a model with torch.onnx.export and weights with "
    "safetensors.torch.save_file";

/// A file is of this kind if it has `mark` at `offset`, and `also` anywhere in its start.
struct Kind {
  std::string_view name;
  std::string_view mark;
  std::size_t offset = 0;
  std::string_view also{};
  std::string_view advice{};
};

/// The first that matches counts.
constexpr Kind kinds[] = {
    {.name = "a Git LFS pointer",
     .mark = lfs_mark,
     .advice = "; fetch the real file with `git lfs pull`"},
    {"a pickled PyTorch checkpoint", zip_mark, 0, "data.pkl", checkpoint_advice},
    // The number that torch.save wrote first, before it used zip.
    {"a pickled PyTorch checkpoint", "\x80", 0, "\x6C\xFC\x9C\x46\xF9\x20", checkpoint_advice},
    {"a NumPy .npz archive", zip_mark, 0, ".npy", "; unpack its .npy files"},
    {"a Keras model", zip_mark, 0, "metadata.json"},
    {"a zip archive", zip_mark},
    {"a NumPy .npy file", npy_mark},
    {"an HDF5 file, such as Keras saves", "\x89HDF"},
    {"a TensorFlow Lite model", "TFL3", 4},
    {"a GGUF file", "GGUF"},
    {.name = "gzipped data", .mark = "\x1F\x8B\x08", .advice = "; unpack it first"},
    {"a web page", "<!DOCTYPE html"},
    {"a web page", "<!doctype html"},
    {"a web page", "<html"},
    {"a PNG image", png_mark},
    {"a JPEG image", jpeg_mark},
    {"a GIF image", "GIF8"},
    {"a WebP image", "WEBP", 8},
    {"an AVIF image", "ftypavif", 4},
    {"a HEIC image", "ftyphei", 4},
    {"a TIFF image", "II*\0"sv},
    {"a TIFF image", "MM\0*"sv},
    {"a Python pickle", "\x80\x02"},
    {"a Python pickle", "\x80\x03"},
    {"a Python pickle", "\x80\x04"},
    {"a Python pickle", "\x80\x05"},
};

bool has_at(std::string_view start, std::size_t offset, std::string_view mark) {
  return offset <= start.size() && start.substr(offset).starts_with(mark);
}

}  // namespace

bool looks_like_safetensors(std::string_view start) { return has_at(start, 4, "\0\0\0\0{"sv); }
bool looks_like_lfs_pointer(std::string_view start) { return start.starts_with(lfs_mark); }
bool looks_like_png(std::string_view start) { return start.starts_with(png_mark); }
bool looks_like_jpeg(std::string_view start) { return start.starts_with(jpeg_mark); }

void refuse_known_kind(std::string_view start, std::string_view wanted) {
  start = start.substr(0, file_kind_bytes);
  if (start.empty()) fail("it is empty, not {}", wanted);
  if (looks_like_safetensors(start)) fail("it is a safetensors file of weights, not {}", wanted);
  for (const Kind& kind : kinds) {
    if (has_at(start, kind.offset, kind.mark) && start.find(kind.also) != start.npos) {
      fail("it is {}, not {}{}", kind.name, wanted, kind.advice);
    }
  }
}

}  // namespace tarn
