#pragma once

// A float32, channels-last convolution on packed weights, shared among threads.

#include <memory>
#include <optional>
#include <string>

#include "ops/conv/cpu/forward/band_pool.h"
#include "ops/conv/cpu/forward/method.h"
#include "ops/matmul/cpu/microkernel.h"
#include "ops/matmul/cpu/sharing.h"

namespace tarn::cpu {

/// Weights that are not packed are streamed, and lie as Filters describes.
enum class WeightForm : std::uint8_t { packed, plain, transposed };

/// pool(activation(conv(x) + bias + residual))
struct Convolution {
  conv_plan::Plan plan{};
  Algorithm algorithm = Algorithm::direct;
  /// The channels of each piece of a Source that has a scale.
  std::vector<std::int64_t> pieces{};
  Activation activation{};
  /// Channels-last, and never with a residual.
  std::optional<PoolOptions> pool{};
  WeightForm weights = WeightForm::packed;

  std::int64_t channels() const { return plan.groups * plan.out_channels; }
};

struct ConvOperands {
  Source x;
  const float* weights = nullptr;
  const float* bias = nullptr;
  /// Dense. It may be the memory of `y`.
  const float* residual = nullptr;
  float* y = nullptr;
  /// Between cells.
  std::int64_t y_step = 0;
};

class ConvEngine {
 public:
  ConvEngine(const Convolution& convolution, int threads);

  std::string name() const;
  std::size_t scratch_bytes() const { return worker_bytes_ * threads_; }
  void run(const ConvOperands& operands, std::byte* scratch) const;

 private:
  /// One thread's share. With pooling, an item is `pooled_unit_` rows of the result.
  struct Part {
    Span items;
    Span channels;
  };

  Part part(std::int64_t index) const;
  void prepare_pooling();
  template <class Visit>
  void for_each_band(const Part& part, const Visit& visit) const;
  void run_pooled(const Part& part, Work work) const;

  const Microkernel& kernel_ = microkernel();
  Algorithm algorithm_;
  std::int64_t channels_;
  ActivationKernel activation_;
  std::unique_ptr<Method> method_;
  std::optional<BandPool> pool_;
  std::int64_t items_ = 0;
  Grid grid_;
  int threads_ = 1;
  std::size_t worker_bytes_ = 0;

  std::int64_t pooled_unit_ = 1;
  std::int64_t band_rows_ = 1;
  ScratchPart convolved_;
  ScratchPart pooled_;
  std::size_t pool_scratch_offset_ = 0;
};

}  // namespace tarn::cpu
