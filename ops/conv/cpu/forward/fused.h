#pragma once

// The operator that a float32, channels-last Conv becomes on the CPU.

#include <optional>
#include <vector>

#include "ops/conv/cpu/forward/engine.h"
#include "ops/matmul/cpu/finish.h"

namespace tarn::cpu {

/// A Conv, with what it has taken in so far.
struct FusedConv {
  /// Nothing unless such a convolution gives the value.
  static std::optional<FusedConv> behind(const Symbol& value, Device device);

  /// Whether nothing but a bias follows the sums.
  bool is_linear() const {
    return finish.activation.is_identity() && !is_present(finish.residual) && !pool && !is_part();
  }
  /// Whether other convolutions write other channels of its result.
  bool is_part() const { return result.sizes().back() != plan.groups * plan.out_channels; }

  /// Whether Winograd transforms the weights as it goes, so that they need no packing.
  bool streams() const { return !has_fixed_weights && !pool && streams_weights(plan); }

  /// The weights as the kernel reads them.
  Symbol packed_weights() const;
  Symbol build() const;

  conv_plan::Plan plan{};
  /// As in a Source.
  std::vector<Symbol> pieces{};
  Symbol scale = absent();
  Symbol shift = absent();
  Symbol weights{};
  bool has_fixed_weights = true;
  Finish finish{};
  std::optional<PoolOptions> pool{};
  Shape result{};
  /// It writes the result's channels from this one on. `partial` has those before it.
  std::int64_t first_channel = 0;
  Symbol partial = absent();
  /// Its weights are packed.
  std::optional<DepthwiseStage> depthwise{};
  Symbol depthwise_weights = absent();
  Symbol depthwise_bias = absent();
};

}  // namespace tarn::cpu
