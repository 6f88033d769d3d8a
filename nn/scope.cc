// Making, naming and initialising the Variables of layers.

#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "tarn/nn/data.h"
#include "tarn/nn/layers.h"
#include "tarn/ops/fill.h"
#include "tarn/ops/unary.h"

namespace tarn::nn {
namespace {

thread_local std::uint64_t layer_seed = 0;

/// A distribution around zero.
struct Spread {
  double variance = 0;
  bool is_normal = false;
};

Spread spread_of(Init init, const Dims& weights) {
  // A fan of 0 would make the bias infinite.
  if (weights.product() == 0) return {};
  const bool is_matrix = weights.size() >= 2;
  const auto window = is_matrix ? weights.slice(2, weights.size()).product() : 1;
  const auto fan_in = static_cast<double>(is_matrix ? weights[1] * window : weights.product());
  const auto fan_out = static_cast<double>(is_matrix ? weights[0] * window : weights.product());
  switch (init) {
    case Init::standard: return {1 / (3 * fan_in)};
    case Init::kaiming_uniform: return {2 / fan_in};
    case Init::kaiming_normal: return {2 / fan_in, true};
    case Init::xavier_uniform: return {2 / (fan_in + fan_out)};
    case Init::xavier_normal: return {2 / (fan_in + fan_out), true};
    case Init::normal: return {1, true};
    case Init::zeros: break;
  }
  return {};
}

Tensor drawn(const std::string& name, const TensorType& type, const Spread& spread) {
  if (spread.variance == 0) return Tensor::zeros(type);
  SampleRandom random(layer_seed);
  for (const char letter : name) random = random.fork(static_cast<unsigned char>(letter));
  const double deviation = std::sqrt(spread.variance);
  const Tensor values = Tensor::empty(type.shape, DType::float32);
  for (float& value : std::span(values.data<float>(), values.data<float>() + values.size())) {
    double unit = 2 * random.uniform() - 1;
    if (spread.is_normal) {
      unit = std::cos(std::numbers::pi * unit) * std::sqrt(-2 * std::log(1 - random.uniform()));
    } else {
      unit *= std::numbers::sqrt3;
    }
    value = static_cast<float>(unit * deviation);
  }
  return type.dtype == DType::float32 ? values : cast(values, type.dtype);
}

}  // namespace

void seed_layers(std::uint64_t seed) { layer_seed = seed; }

Scope::Scope(std::string name) : name_(std::move(name)), made_(std::make_shared<Made>()) {}

Scope Scope::operator/(const std::string& child) const {
  Scope inner = *this;
  inner.name_ = path(child);
  return inner;
}

std::string Scope::path(const std::string& leaf) const {
  return name_.empty() ? leaf : name_ + "." + leaf;
}

Symbol Scope::variable(const std::string& leaf, const TensorType& type, bool trainable,
                       const std::function<Tensor()>& first_value) const {
  const std::string name = path(leaf);
  if (!is_floating(type.dtype)) fail("\"{}\" would be {}; cast the input first", name, type.dtype);
  Symbol& made = made_->variables[name];
  if (!made.defined()) made = (trainable ? parameter : buffer)(name, first_value());
  if (made.node().variable->type() != type) {
    fail("\"{}\" is {}, so it cannot be shared with a layer that needs {}", name, made.type(),
         type);
  }
  return made;
}

Symbol Scope::weights(const std::string& leaf, const TensorType& type, Init init) const {
  return variable(leaf, type, true,
                  [&] { return drawn(path(leaf), type, spread_of(init, type.shape)); });
}

Symbol Scope::filled(const std::string& leaf, const TensorType& type, double value,
                     bool trainable) const {
  return variable(leaf, type, trainable, [&] { return full_like(Tensor::empty(type), value); });
}

Symbol Scope::bias(const TensorType& type, const Dims& weights, Init init) const {
  const Spread spread = init == Init::standard ? spread_of(init, weights) : Spread();
  return variable("bias", type, true, [&] { return drawn(path("bias"), type, spread); });
}

Symbol Scope::result(const Symbol& value) const {
  const int use = ++made_->uses[name_];
  return value.named(use == 1 ? name_ : fmt::format("{}#{}", name_, use));
}

}  // namespace tarn::nn
