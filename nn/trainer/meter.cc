#include "nn/trainer/meter.h"

#include <cmath>
#include <cstring>

#include "tarn/ops/loss.h"

namespace tarn::nn {
namespace {

double ratio(double sum, double count) { return count == 0 ? 0 : sum / count; }

}  // namespace

Metrics& Metrics::operator+=(const Metrics& other) {
  const auto hits = [](const Metrics& part) { return part.accuracy.value_or(0) * part.labels; };
  if (accuracy || other.accuracy) {
    accuracy = ratio(hits(*this) + hits(other), labels + other.labels);
  }
  loss = ratio(loss * weight + other.loss * other.weight, weight + other.weight);
  samples += other.samples;
  weight += other.weight;
  labels += other.labels;
  return *this;
}

Meter::Meter(const Symbol& loss, const Symbol& samples, bool must_be_finite) {
  const auto add = [this](const Symbol& value) {
    outputs_.push_back({value, Tensor::scalar(0.0)});
  };
  const Op* const cross_entropy = &default_registry().at("CrossEntropy");
  const Symbol precise = cast(loss, DType::float64);
  add(must_be_finite ? check_range(precise, {.what = "the loss"}) : precise);
  add(loss.node().op == cross_entropy ? loss.sibling(CrossEntropyOutput::weight) : samples);
  const Graph graph({loss});
  for (const Symbol& result : graph.nodes()) {
    if (result.node().op != cross_entropy) continue;
    add(result.sibling(CrossEntropyOutput::accuracy));
    add(result.sibling(CrossEntropyOutput::labels));
    break;
  }
}

Metrics Meter::read(std::int64_t samples) const {
  const auto value = [this](std::size_t index) { return *outputs_[index].memory.data<double>(); };
  Metrics metrics{.loss = value(0), .samples = samples, .weight = value(1)};
  if (outputs_.size() > 2) {
    metrics.accuracy = value(2);
    metrics.labels = value(3);
  }
  return metrics;
}

std::optional<Metrics> MetricsExchange::join(ProcessGroup& group,
                                             const std::optional<Metrics>& own) const {
  const Metrics part = own.value_or(Metrics());
  Sums sums{.failures = own ? 0.0 : 1.0,
            .samples = static_cast<double>(part.samples),
            .weight = part.weight,
            .loss = part.loss * part.weight,
            .labels = part.labels,
            .hits = part.accuracy.value_or(0) * part.labels};
  std::memcpy(sums_.raw_data(), &sums, sizeof sums);
  group.sum({&sums_, 1});
  std::memcpy(&sums, sums_.raw_data(), sizeof sums);
  if (sums.failures > 0) return std::nullopt;
  Metrics joint{.loss = ratio(sums.loss, sums.weight),
                .samples = std::llround(sums.samples),
                .weight = sums.weight,
                .labels = sums.labels};
  if (sums.labels > 0) joint.accuracy = sums.hits / sums.labels;
  return joint;
}

}  // namespace tarn::nn
