#pragma once

// From options and shapes to a device-neutral description of a convolution.

#include <cstdint>
#include <span>

#include "ops/pooling/geometry.h"
#include "tarn/graph/inference.h"
#include "tarn/graph/kernel.h"
#include "tarn/ops/conv.h"

namespace tarn::conv_plan {

/// "Conv" takes (x, weights) and perhaps a bias. The two backward operators take (dy, x, weights).
enum class Pass : std::uint8_t { forward, input_gradient, weight_gradient };

/// x is [batch, groups, in_channels, input cells], the weights are [groups, out_channels,
/// in_channels, taps], and y is [batch, groups, out_channels, output cells]. With
/// `channels_last`, x and y have their cells ahead of their groups.
struct Plan {
  DType dtype = DType::float32;
  std::int64_t batch = 1;
  std::int64_t groups = 1;
  /// Of one group.
  std::int64_t in_channels = 1;
  std::int64_t out_channels = 1;
  /// Missing spatial axes come first, with size 1.
  pooling::Axis axes[3];
  bool channels_last = false;

  TARN_HOST_DEVICE std::int64_t input_cells() const { return axes[0].in * axes[1].in * axes[2].in; }
  TARN_HOST_DEVICE std::int64_t output_cells() const {
    return axes[0].out * axes[1].out * axes[2].out;
  }
  TARN_HOST_DEVICE std::int64_t taps() const {
    return axes[0].kernel * axes[1].kernel * axes[2].kernel;
  }
  /// How many inputs one output reads.
  TARN_HOST_DEVICE std::int64_t patch_size() const { return in_channels * taps(); }
};

/// Checks (x, weights) and perhaps a bias, and gives the output as far as they are known.
ValueType output_type(const ConvOptions& options, std::span<const ValueType> operands);

/// The layout that a convolution takes `x`, which has a rank, to have. Throws unless it is
/// channels-first or channels-last.
Layout layout_of(const ConvOptions& options, const Shape& x);

/// Throws if the value has a layout other than channels-first.
void require_channels_first(const char* name, const Shape& shape);

/// For inputs that inference has accepted.
Plan make_plan(const ConvOptions& options, const TensorType& x, const Dims& weights);
Plan make_plan(Pass pass, const KernelSpec& spec);

}  // namespace tarn::conv_plan
