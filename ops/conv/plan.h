#pragma once

// From options and shapes to a device-neutral description of a convolution.

#include <cstdint>
#include <optional>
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

/// Whether windows of this many taps have no gaps, and move by one cell.
inline bool slides_densely(const pooling::Axis& axis, std::int64_t kernel) {
  return axis.kernel == kernel && axis.stride == 1 && axis.dilation == 1;
}

/// Whether each output cell reads the input cell at its own position, and no other.
inline bool is_one_to_one(const pooling::Axis& axis) {
  return slides_densely(axis, 1) && axis.pad_begin == 0 && axis.out == axis.in &&
         axis.kept() == axis.in;
}

/// The same along every axis.
inline bool is_pointwise(const Plan& plan) {
  return is_one_to_one(plan.axes[0]) && is_one_to_one(plan.axes[1]) && is_one_to_one(plan.axes[2]);
}

struct OperandShapes {
  Shape x;
  Shape weights;
};

/// Checks what Conv and ConvTranspose both ask of (x, weights) and perhaps a bias. The shapes have
/// a rank, and there are none if neither operand has one.
std::optional<OperandShapes> checked_operands(std::span<const ValueType> operands,
                                              std::int64_t groups);
/// Throws if there is a bias, and it is not for this many channels.
void check_bias(std::span<const ValueType> operands, const Dim& channels);

/// Checks (x, weights) and perhaps a bias, and gives the output as far as they are known.
ValueType output_type(const ConvOptions& options, std::span<const ValueType> operands);

/// The layout that a convolution takes `x`, which has a rank, to have. Throws unless it is
/// channels-first or channels-last.
Layout layout_of(const ConvOptions& options, const Shape& x);

/// For inputs that inference has accepted.
Plan make_plan(const ConvOptions& options, const TensorType& x, const Dims& weights);
Plan make_plan(Pass pass, const KernelSpec& spec);

/// Whether a pass whose result has elements sums nothing into them.
bool has_no_terms(const KernelSpec& spec);

}  // namespace tarn::conv_plan
