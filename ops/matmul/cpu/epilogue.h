#pragma once

#include <cstdint>
#include <limits>

namespace tarn::cpu {

/// What happens to float32 sums before they leave the registers: `clamp(sum + bias + residual)`.
/// NaN stays NaN. In a convolution, a row is a cell and a column is a channel.
struct Epilogue {
  /// One value for each column, or null.
  const float* bias = nullptr;
  /// One value for each result, or null. It may be the memory of the results.
  const float* residual = nullptr;
  std::int64_t residual_row_step = 0;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  /// The same for the results from this row and column on.
  Epilogue from(std::int64_t row, std::int64_t column) const {
    return {bias != nullptr ? bias + column : nullptr,
            residual != nullptr ? residual + row * residual_row_step + column : nullptr,
            residual_row_step, low, high};
  }
};

}  // namespace tarn::cpu
