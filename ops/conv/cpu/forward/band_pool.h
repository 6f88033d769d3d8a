#pragma once

// Pooling of a few rows of a convolution's output, while they are in the cache. Each kind of band
// is a small problem of its own for the pooling engine.

#include <array>
#include <cstdint>
#include <map>

#include "ops/matmul/cpu/span.h"
#include "ops/pooling/geometry.h"
#include "tarn/graph/kernel.h"

namespace tarn::cpu {

/// Whether every window has cells of the input, and follows from a kernel and a stride.
bool has_plain_windows(const pooling::Geometry& geometry);

class BandPool {
 public:
  /// Whether it can pool this channels-last tensor, and gains by it.
  static bool takes(const PoolOptions& options, const TensorType& input);

  BandPool(const PoolOptions& options, const TensorType& input);

  const pooling::Axis& height() const { return geometry_.axes[1]; }
  const pooling::Axis& width() const { return geometry_.axes[2]; }
  /// The input rows under some pooled ones.
  Span rows_under(Span pooled) const;

  /// Must have been called for each band that is to run.
  void prepare(Span pooled, std::int64_t channels);
  std::size_t scratch_bytes() const;
  /// `from` starts at `rows_under(pooled)`. Both sides are dense.
  void run(Span pooled, std::int64_t channels, const float* from, float* to,
           std::byte* scratch) const;

 private:
  /// Input rows, the pads before and after them, pooled rows, and channels.
  using Kind = std::array<std::int64_t, 5>;
  Kind kind_of(Span pooled, std::int64_t channels) const;

  PoolOptions options_;
  pooling::Geometry geometry_;
  std::map<Kind, Kernel> kernels_;
};

}  // namespace tarn::cpu
