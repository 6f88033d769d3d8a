#pragma once

// Made-up data, so that the examples need no files.

#include <tarn/tarn.h>

#include <cmath>
#include <numbers>

/// Noisy pictures (1, 16, 16) of stripes. The label says in which of `directions` they run.
inline tarn::nn::Dataset stripes(int count, int directions, std::uint64_t seed = 0) {
  const auto make = [=](std::int64_t index) {
    tarn::nn::SampleRandom random = tarn::nn::SampleRandom(seed).fork(index);
    const std::int64_t label = random.below(directions);
    const double angle = std::numbers::pi * static_cast<double>(label) / directions;
    const double phase = 2 * std::numbers::pi * random.uniform();
    std::vector<float> pixels;
    for (int y = 0; y < 16; ++y) {
      for (int x = 0; x < 16; ++x) {
        const double wave = std::sin(x * std::cos(angle) + y * std::sin(angle) + phase);
        pixels.push_back(static_cast<float>(wave + random.uniform()));
      }
    }
    return tarn::nn::Sample{tarn::Tensor::from({1, 16, 16}, pixels), tarn::Tensor::scalar(label)};
  };
  return {count, make};
}
