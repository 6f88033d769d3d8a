// Data sets from files.

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "io/files.h"
#include "io/image/planes.h"
#include "tarn/io/idx.h"
#include "tarn/io/image.h"
#include "tarn/io/npy.h"
#include "tarn/nn/data.h"
#include "tarn/ops/unary.h"

namespace tarn::nn {
namespace {

namespace fs = std::filesystem;

Dataset paired(const Tensor& inputs, const Tensor& targets, const fs::path& inputs_path,
               const fs::path& targets_path) {
  return with_context(
      [&] { return fmt::format("{} and {}", inputs_path.string(), targets_path.string()); },
      [&] {
        return Dataset(inputs, is_integer(targets.dtype()) ? cast(targets, DType::int64) : targets);
      });
}

/// Sorted, and without what file managers and archivers leave behind.
std::vector<fs::path> visible_entries(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") entries.insert(entry->path());
  }
  if (error) fail("{}: cannot read the folder: {}", folder.string(), error.message());
  return {entries.begin(), entries.end()};
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Throws for an image of another format, since to pass over it would lose data unnoticed.
bool names_an_image(const fs::path& path) {
  constexpr std::array readable{".png", ".jpg", ".jpeg", ".jpe", ".jfif"};
  constexpr std::array others{".avif", ".bmp", ".gif",  ".heic", ".pgm",
                              ".ppm",  ".tif", ".tiff", ".webp"};
  std::string extension = path.extension().string();
  for (char& letter : extension) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  if (std::ranges::count(others, extension) > 0) {
    fail("{}: Tarn reads only PNG and JPEG images; convert or remove it", path.string());
  }
  return std::ranges::count(readable, extension) > 0;
}

struct LabelledFile {
  fs::path path;
  std::int64_t label;
};

void find_images(const fs::path& folder, std::int64_t label, std::vector<LabelledFile>& found) {
  std::vector<fs::path> waiting{folder};
  // Links may form a loop.
  std::set<fs::path> seen;
  for (std::size_t next = 0; next < waiting.size(); ++next) {
    std::error_code ignored;
    if (!seen.insert(fs::canonical(waiting[next], ignored)).second) continue;
    for (const fs::path& entry : visible_entries(waiting[next])) {
      if (is_folder(entry)) {
        waiting.push_back(entry);
      } else if (names_an_image(entry)) {
        found.push_back({entry, label});
      }
    }
  }
}

}  // namespace

Dataset idx_dataset(const fs::path& inputs, const fs::path& labels) {
  const Tensor x = load_idx(inputs);
  const Tensor y = load_idx(labels);
  if (x.dtype() != DType::uint8 || x.rank() != 3) return paired(x, y, inputs, labels);
  const Dims& shape = x.shape();
  const Tensor planes = x.viewed_as({{shape[0], 1, shape[1], shape[2]}, DType::uint8});
  return paired(planes, y, inputs, labels).normalized();
}

Dataset npy_dataset(const fs::path& inputs, const fs::path& targets) {
  const Tensor x = load_npy(inputs);
  return paired(x, load_npy(targets), inputs, targets);
}

Dataset image_folder(const fs::path& root, int channels) {
  std::vector<std::string> classes;
  std::vector<LabelledFile> files;
  for (const fs::path& entry : visible_entries(root)) {
    if (!is_folder(entry)) continue;
    // An empty class keeps its label, so that training and validation folders agree.
    find_images(entry, std::ssize(classes), files);
    classes.push_back(entry.filename().string());
  }
  if (files.empty()) {
    fail("{}: it needs one folder for each class, with PNG or JPEG files in them", root.string());
  }
  const std::int64_t size = std::ssize(files);
  auto read = [files = std::move(files), channels](std::int64_t index) {
    const auto& [path, label] = files.data()[index];
    return Sample{images::planes_of(load_image(path, {.channels = channels})),
                  Tensor::scalar(label)};
  };
  return Dataset(size, std::move(read), std::move(classes)).normalized();
}

}  // namespace tarn::nn
