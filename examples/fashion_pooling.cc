// Defines a pooling graph in C++, and runs it forward and backward on Fashion-MNIST's test images.
//
//   fashion_pooling [DATASET_FOLDER]

#include <tarn/tarn.h>

#include <array>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <iomanip>
#include <iostream>

using namespace tarn;

namespace {

constexpr int side = 28;
// Three pictures fit 80 columns, and a character is twice as tall as wide.
constexpr int columns = 26;
constexpr int rows = columns / 2;
constexpr std::array garments{"T-shirt", "Trouser", "Pullover", "Dress", "Coat",
                              "Sandal",  "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};

/// Finds outlines, halves their size, and asks which pixels the result depends on.
Model make_model() {
  const Symbol image = input("image", {"batch", 1, side, side});
  const Symbol outline = max_pool(image, {3, 3}, {1, 1}, {1, 1}) - image;
  const Symbol pooled = avg_pool(outline, {2, 2});
  const Symbol gradient = gradients({sum_square(pooled)}, {image})[0];
  return Model({image}, {pooled, gradient});
}

/// Draws the magnitudes of one picture in shades. Pooling also does the resizing.
std::vector<std::string> draw(const Tensor& pictures, int index) {
  constexpr std::array shades{" ", "░", "▒", "▓", "█"};
  const Tensor small = adaptive_pool(abs(pictures), PoolType::avg, {rows, columns});
  const Tensor scaled = small / maximum(global_pool(small, PoolType::max), 1e-6);
  const float* pixel = scaled.data<float>() + index * rows * columns;
  std::vector<std::string> lines(rows);
  for (std::string& line : lines) {
    for (int column = 0; column < columns; ++column) line += shades.at(std::lround(*pixel++ * 4));
  }
  return lines;
}

void show(const char* name, const std::array<Tensor, 3>& panels, int index) {
  std::cout << std::left << std::setw(columns + 1) << name << std::setw(columns + 1)
            << "forward: pooled outline" << "backward: gradient\n";
  const std::array drawn{draw(panels[0], index), draw(panels[1], index), draw(panels[2], index)};
  for (int line = 0; line < rows; ++line) {
    std::cout << drawn[0][line] << ' ' << drawn[1][line] << ' ' << drawn[2][line] << '\n';
  }
  std::cout << '\n';
}

void run(const std::filesystem::path& folder) {
  const Tensor pixels = load_idx(folder / "t10k-images-idx3-ubyte.gz");
  const auto labels = load_idx(folder / "t10k-labels-idx1-ubyte.gz").to_vector<std::uint8_t>();
  const Tensor images = cast(reshape(pixels, {-1, 1, side, side}), DType::float32) / 255;

  Executor executor(make_model());
  const std::vector<Tensor> results = executor.run(images);
  for (int i = 0; i < std::min<std::int64_t>(3, images.shape()[0]); ++i) {
    show(garments.at(labels.at(i)), {images, results[0], results[1]}, i);
  }

  // The first run made a plan for this shape. Later ones reuse it, and allocate nothing.
  const auto start = std::chrono::steady_clock::now();
  executor.run_into(std::array{images}, results);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << "Forward and backward on " << images.shape()[0] << " images took " << std::fixed
            << std::setprecision(1) << time.count() << " ms, with " << active_instruction_set()
            << " on " << default_threads() << " thread(s).\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist");
  } catch (const std::exception& error) {
    std::cerr << "fashion_pooling: " << error.what() << '\n';
    return 2;
  }
}
