#pragma once

// A float32, channels-last convolution on packed weights, shared among threads.

#include <memory>
#include <optional>
#include <string>

#include "ops/conv/cpu/forward/method.h"
#include "ops/matmul/cpu/sharing.h"

namespace tarn::cpu {

/// Weights that are not packed are streamed, and lie as Filters describes.
enum class WeightForm : std::uint8_t { packed, plain, transposed };

/// A depthwise convolution of another's result.
struct DepthwiseStage {
  conv_plan::Plan plan{};
  Activation activation{};
};

/// activation(conv(x) + bias + residual), or without the residual, a pooling or a depthwise
/// convolution of that.
struct Convolution {
  conv_plan::Plan plan{};
  Algorithm algorithm = Algorithm::direct;
  /// The channels of each piece of a Source that has a scale.
  std::vector<std::int64_t> pieces{};
  Activation activation{};
  /// It names its layout.
  std::optional<PoolOptions> pool{};
  WeightForm weights = WeightForm::packed;
  std::optional<DepthwiseStage> depthwise{};

  std::int64_t channels() const { return plan.groups * plan.out_channels; }
};

struct ConvOperands {
  Source x;
  const float* weights = nullptr;
  const float* bias = nullptr;
  /// Dense. It may be the memory of `y`.
  const float* residual = nullptr;
  ReaderOperands reader{};
  float* y = nullptr;
  /// Between cells.
  std::int64_t y_step = 0;
};

class ConvEngine {
 public:
  ConvEngine(const Convolution& convolution, int threads);

  const std::string& name() const { return name_; }
  std::size_t scratch_bytes() const { return worker_step_ * (threads_ - 1) + worker_bytes_; }
  std::size_t held_bytes() const { return method_->held_bytes; }
  void run(const ConvOperands& operands, std::byte* scratch) const;

 private:
  /// One thread's share.
  struct Part {
    Span items;
    Span channels;
  };

  Part part(std::int64_t index) const;

  std::string name_;
  std::int64_t channels_;
  ActivationKernel activation_;
  std::unique_ptr<Method> method_;
  std::int64_t items_ = 0;
  Grid grid_;
  int threads_ = 1;
  std::size_t worker_bytes_ = 0;
  std::size_t worker_step_ = 0;
};

}  // namespace tarn::cpu
