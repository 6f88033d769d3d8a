#pragma once

// The device-neutral plans of the normalisations.
//
// Their operators take some first ones of the inputs (x, scale, bias, mean, spread, other). The
// spread is the variance, or for a layer norm the inverse deviation. `other` is dy in a backward
// step, and otherwise a residual to add.

#include <array>
#include <cstdint>
#include <functional>

#include "ops/numbers.h"
#include "tarn/graph/kernel.h"

namespace tarn::norms {

enum Input : std::uint8_t {
  x_input,
  scale_input,
  bias_input,
  mean_input,
  spread_input,
  other_input
};

enum class Step : std::uint8_t {
  forward,   ///< gives y, the mean and the spread
  apply,     ///< gives y for known statistics
  backward,  ///< gives the gradients of x, scale and bias
};

/// The type of statistics, and the one in which kernels compute on elements.
constexpr DType statistics_type(DType dtype) {
  return dtype == DType::float64 ? dtype : DType::float32;
}

/// The tensors of one call.
struct Operands {
  Numbers x, scale, bias, mean, spread, other;
  /// y or dx.
  Numbers result;
  Numbers scale_gradient, bias_gradient;
};

/// What a kernel computes, on x as [samples, rows, channels, inner].
struct Problem {
  Step step = Step::forward;
  /// A layer norm has statistics for each row, and one sample with an `inner` of 1. Other norms
  /// have them for each group of channels of each sample.
  bool is_layer = false;
  /// A ReLU follows. In a backward step, dy is the gradient of its output.
  bool relu = false;
  std::int64_t samples = 1;
  std::int64_t rows = 1;
  std::int64_t channels = 1;
  std::int64_t inner = 1;
  std::int64_t group_size = 1;
  std::int64_t groups = 1;
  double epsilon = 0;
  /// The share of one element in its statistics, or 0 if there are no elements.
  double weight = 0;

  /// The number of the statistics that a channel uses.
  TARN_HOST_DEVICE std::int64_t group_of(std::int64_t sample, std::int64_t channel) const {
    return sample * groups + channel / group_size;
  }
  /// Where a channel's first element is.
  TARN_HOST_DEVICE std::int64_t start_of(std::int64_t sample, std::int64_t channel) const {
    return (sample * rows * channels + channel) * inner;
  }
};

class Plan : public Problem {
 public:
  /// Sets `weight`.
  Plan(const Problem& problem, const KernelSpec& spec);

  DType dtype() const { return inputs_[x_input].dtype; }
  Operands operands(const KernelCall& call) const;

 private:
  std::array<Numbers, other_input + 1> inputs_{};
  std::array<Numbers, 3> outputs_{};
  std::array<bool, 3> is_wanted_{};
};

/// The attribute table from which each device makes its kernel for a normalisation.
struct FPlan {
  using Value = std::function<Plan(const KernelSpec&)>;
};

/// Adds an operator with its CPU kernel, and with the FPlan from which a GPU makes its own.
Op& add_planned_op(Registry& registry, const char* name, const char* summary, FPlan::Value plan);

/// Moves running statistics toward those of a batch.
struct Update {
  explicit Update(const KernelSpec& spec);

  /// This plan with the call's pointers.
  Update on(const KernelCall& call) const;

  TARN_HOST_DEVICE void apply(std::int64_t channel) const {
    // An empty batch has no statistics. Inference refuses a batch of one value.
    if (count <= 1) return;
    blend(running_mean, channel, mean[channel]);
    blend(running_variance, channel, variance[channel] * count / (count - 1));
  }

  Numbers running_mean, running_variance, mean, variance;
  std::int64_t channels;
  /// How many values each channel has in the batch.
  double count;
  double momentum;

 private:
  TARN_HOST_DEVICE void blend(const Numbers& running, std::int64_t channel, double value) const {
    running.store(channel, (1 - momentum) * running[channel] + momentum * value);
  }
};

namespace cpu {
Kernel prepare_channels(const Plan& plan, int threads);
Kernel prepare_layers(const Plan& plan, int threads);
}  // namespace cpu

}  // namespace tarn::norms
