#pragma once

// What can read a convolution's output a few rows at a time, while they are in the cache, so that
// the whole of it is never written.

#include <cstdint>
#include <memory>

#include "ops/conv/cpu/forward/method.h"
#include "ops/pooling/geometry.h"

namespace tarn::cpu {

/// Whether every window has cells of the input, and follows from a kernel and a stride.
bool has_plain_windows(std::span<const pooling::Axis> axes);

/// Whether windows over these axes can be read in bands, and gain by it.
bool suits_bands(std::span<const pooling::Axis, 3> axes);

/// Some rows of a reader's result.
struct Band {
  Span rows;
  std::int64_t channels = 0;
  /// Dense, from `rows_under(rows)` on.
  const float* from = nullptr;
  float* to = nullptr;
  std::int64_t to_step = 0;
  ReaderOperands operands{};
  std::byte* scratch = nullptr;
};

class BandReader {
 public:
  explicit BandReader(std::span<const pooling::Axis, 3> axes) : height(axes[1]), width(axes[2]) {}
  BandReader(const BandReader&) = delete;
  virtual ~BandReader() = default;

  /// The input rows under some of its own.
  Span rows_under(Span rows) const;

  /// It is called for each band that is to run, and gives the bytes of scratch memory for that.
  virtual std::size_t prepare(Span /*rows*/, std::int64_t /*channels*/) { return 0; }
  virtual void run(const Band& band) const = 0;

  const pooling::Axis height;
  const pooling::Axis width;
  bool needs_all_channels = false;
};

std::unique_ptr<BandReader> pool_reader(const PoolOptions& options, const TensorType& input);
/// For one filter on each channel.
std::unique_ptr<BandReader> depthwise_reader(const conv_plan::Plan& plan,
                                             const Activation& activation);

/// The two as one method. Its result is the reader's.
std::unique_ptr<Method> banded_method(std::unique_ptr<Method> method,
                                      std::unique_ptr<BandReader> reader);

}  // namespace tarn::cpu
