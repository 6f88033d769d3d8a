#pragma once

#include <tarn/tarn.h>

struct Results {
  std::vector<double> losses{};         ///< one for each training step
  std::vector<std::int64_t> guesses{};  ///< one for each test image
  double accuracy = 0;
};

/// The first test images with their guesses, above the loss curve.
tarn::Tensor draw_results(const Results& results, const tarn::nn::Dataset& test);
