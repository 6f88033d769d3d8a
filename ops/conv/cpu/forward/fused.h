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

  Symbol build() const;
  /// The form that can run.
  Symbol build_packed(bool has_fixed_weights);

  conv_plan::Plan plan{};
  /// As in a Source.
  std::vector<Symbol> pieces{};
  Symbol scale = absent();
  Symbol shift = absent();
  Symbol weights{};
  /// Set once the weights are packed.
  Algorithm algorithm = Algorithm::direct;
  WeightForm weight_form = WeightForm::packed;
  Finish finish{};
  std::optional<PoolOptions> pool{};
  Shape result{};
  /// It writes the result's channels from this one on. `partial` has those before it.
  std::int64_t first_channel = 0;
  Symbol partial = absent();
};

}  // namespace tarn::cpu
