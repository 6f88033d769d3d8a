#pragma once

#include <vector>

#include "nn/trainer/program.h"
#include "tarn/nn/trainer.h"

namespace tarn::nn {

/// The outputs that make a batch's Metrics.
class Meter {
 public:
  /// `loss` is a scalar, and `samples` a float64 input of the batch's size.
  Meter(const Symbol& loss, const Symbol& samples, bool must_be_finite);

  const std::vector<Port>& outputs() const { return outputs_; }
  /// float64: what the loss is a mean over.
  const Symbol& weight() const { return outputs_[1].symbol; }
  /// What the last run gave.
  Metrics read(std::int64_t samples) const;

 private:
  std::vector<Port> outputs_;
};

/// Joins the Metrics of all ranks.
class MetricsExchange {
 public:
  /// A rank that has failed gives nothing, and then so does this, on every rank.
  std::optional<Metrics> join(ProcessGroup& group, const std::optional<Metrics>& own) const;

 private:
  struct Sums {
    double failures, samples, weight, loss, labels, hits;
  };

  Tensor sums_ = Tensor::empty({sizeof(Sums) / sizeof(double)}, DType::float64);
};

}  // namespace tarn::nn
