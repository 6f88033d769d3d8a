#pragma once

// Weights in the order in which each algorithm reads them.

#include <cstdint>

#include "ops/conv/cpu/forward/winograd_transforms.h"
#include "ops/matmul/cpu/microkernel.h"

namespace tarn::cpu {

/// Weights that lie as [groups, out_channels, in_channels, taps].
struct Filters {
  std::int64_t groups = 1;
  std::int64_t out_channels = 1;
  std::int64_t in_channels = 1;
  std::int64_t taps = 1;
  /// Instead they lie as [groups, in_channels, out_channels, taps], with the last tap first.
  bool is_transposed = false;
};

class FilterPacker {
 public:
  FilterPacker(const Filters& filters, Algorithm algorithm, int threads = 1);

  std::int64_t packed_size() const;
  void pack(const float* weights, float* packed) const;

  /// Winograd's points for some channels of one panel of 3x3 filters, as [point][channel][filter].
  void transform(const float* weights, Span filters, Span channels, float* to,
                 std::int64_t point_step) const;
  /// Asks the cache for one of `parts` parts of what that reads.
  void prefetch(const float* weights, Span filters, Span channels, std::int64_t part,
                std::int64_t parts) const;

 private:
  /// Some filters of one group, which fill one panel.
  struct Panel {
    const float* weights;
    Span filters;
  };

  /// Writes a row of the panel's filters for each of some taps.
  void copy_taps(const Panel& panel, std::int64_t channel, Span taps, float* to,
                 std::int64_t step) const;
  void pack_direct(const Panel& panel, float* to) const;
  FilterBlocks winograd_blocks() const;
  void pack_winograd(const Panel& panel, float* packed) const;
  void transform_plane(const Panel& panel, Span channels, Span plane, float* to,
                       std::int64_t point_step) const;

  const Microkernel& kernel_ = microkernel();
  Filters filters_;
  Algorithm algorithm_;
  WinogradTransforms transforms_;
  std::int64_t filter_step_;
  std::int64_t channel_step_;
  int threads_;
};

}  // namespace tarn::cpu
