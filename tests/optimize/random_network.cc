#include "tests/optimize/random_network.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/conv_transpose.h"
#include "tarn/ops/dropout.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"
#include "tests/support/tensors.h"

namespace tarn::test {
namespace {

class Builder {
 public:
  explicit Builder(std::uint64_t seed) : random_(seed) {}

  RandomNetwork build() {
    using Block = Symbol (Builder::*)(const Symbol&);
    constexpr std::pair<const char*, Block> blocks[] = {
        {"conv", &Builder::convolve},       {"conv", &Builder::convolve},
        {"conv", &Builder::convolve},       {"activation", &Builder::activate},
        {"activation", &Builder::activate}, {"pool", &Builder::pooled},
        {"pool", &Builder::pooled},         {"residual", &Builder::add_residual},
        {"affine", &Builder::scale_shift},  {"norm", &Builder::normalize},
        {"branches", &Builder::branch},     {"pad", &Builder::padded},
        {"shuffle", &Builder::shuffle},     {"dense", &Builder::mix_channels},
        {"gate", &Builder::gate},           {"turn", &Builder::turn},
        {"grow", &Builder::grow},           {"cut", &Builder::cut}};
    RandomNetwork network;
    network.sizes = {between(1, 3), one_of({1, 3, 8, 18, 32}), between(3, 14), between(3, 14)};
    const Dims& sizes = network.sizes;
    network.input = input("x", {"batch", sizes[1], sizes[2], sizes[3]});
    Symbol x = network.input;
    for (auto count = between(2, 8); count > 0; --count) {
      values_.push_back(x);
      const auto [name, block] = pick(random_, blocks);
      network.description += std::string(name) + " ";
      x = (this->*block)(x);
      if (one_in(12)) network.outputs.push_back(x);
    }
    network.outputs.push_back(one_in(3) ? flatten(x) : x);
    return network;
  }

 private:
  std::int64_t between(std::int64_t least, std::int64_t most) { return draw(random_, least, most); }
  bool one_in(int count) { return between(1, count) == 1; }
  std::int64_t one_of(std::initializer_list<std::int64_t> choices) {
    return pick(random_, choices);
  }
  static std::int64_t size(const Symbol& x, int axis) { return x.shape()[axis].size(); }

  Symbol weights(const Dims& shape, double least = -1, double most = 1) {
    return parameter("w" + std::to_string(++variable_count_),
                     random_tensor(random_, {shape}, least, most));
  }
  Symbol filter(const Dims& shape) {
    const double bound =
        std::sqrt(3.0 / static_cast<double>(shape.slice(1, shape.size()).product()));
    return weights(shape, -bound, bound);
  }
  Symbol statistic(std::int64_t channels) {
    return buffer("b" + std::to_string(++variable_count_),
                  random_tensor(random_, {{channels}}, 0.5, 2));
  }

  Symbol convolve_to(const Symbol& x, std::int64_t channels, ConvOptions options) {
    const std::int64_t kernel = one_of({1, 1, 3, 3, 3, 5});
    options.pad = {kernel / 2, kernel / 2};
    const Symbol w = filter({channels, size(x, 1) / options.groups, kernel, kernel});
    return one_in(3) ? conv(x, w, options) : conv(x, w, weights({channels}), options);
  }

  Symbol convolve(const Symbol& x) {
    ConvOptions options;
    if (one_in(4)) options.stride = {2, between(1, 2)};
    if (one_in(4)) options.groups = size(x, 1) % 2 == 0 && one_in(3) ? 2 : size(x, 1);
    const std::int64_t channels = options.groups > 1 ? size(x, 1) : one_of({2, 7, 16, 20, 32, 40});
    const Symbol y = convolve_to(x, channels, options);
    return one_in(3) ? relu(y) : y;
  }

  Symbol activate(const Symbol& x) {
    switch (between(0, 8)) {
      case 0: return clip(x, -0.5, 1);
      case 1: return x * sigmoid(x);
      case 2: return x * (erf(x / std::numbers::sqrt2) + 1) * 0.5;
      case 3: return hard_sigmoid(x, {.alpha = 1.0 / 6}) * x;
      case 4: return tanh(x * x - 1) + leaky_relu(x);
      case 5: return softmax(x, between(1, 3));
      case 6: return dropout(x, 0.25);
      default: return relu(x);
    }
  }

  Symbol pooled(const Symbol& x) {
    const PoolType type = pick(random_, std::array{PoolType::max, PoolType::max, PoolType::avg});
    if (one_in(8)) return pool(x, {.type = type, .global = true});
    const std::int64_t kernel = between(2, 3);
    const std::int64_t stride = one_in(3) ? 1 : 2;
    const std::int64_t margin = std::min(size(x, 2), size(x, 3)) < kernel ? 1 : between(0, 1);
    return pool(x, {.type = type,
                    .kernel = {kernel, kernel},
                    .stride = {stride, stride},
                    .pad = {margin, margin},
                    .convention = one_in(3) ? PoolConvention::ceil : PoolConvention::valid,
                    .count_include_pad = one_in(2)});
  }

  Symbol add_residual(const Symbol& x) {
    for (const Symbol& earlier : values_) {
      if (earlier.shape() == x.shape() && one_in(2)) return earlier + x;
    }
    return relu(convolve_to(x, size(x, 1), {}) + x);
  }

  Symbol scale_shift(const Symbol& x) {
    const Dims shape = one_in(4) ? Dims{size(x, 3)} : Dims{size(x, 1), 1, 1};
    const Symbol scaled = x * weights(shape);
    return scaled + weights(shape);
  }

  Symbol normalize(const Symbol& x) {
    const std::int64_t channels = size(x, 1);
    const Symbol scale = weights({channels}, 0.5, 1.5);
    const Symbol bias = weights({channels});
    // A large epsilon keeps a flat channel from magnifying rounding errors.
    if (one_in(4))
      return group_norm(x, scale, bias, {.groups = channels % 2 == 0 ? 2 : 1, .epsilon = 0.1});
    const Symbol mean = statistic(channels);
    const Symbol y = batch_norm(x, scale, bias, mean, statistic(channels), {.epsilon = 0.1});
    return one_in(2) ? y : relu(one_in(2) ? y : y + x);
  }

  Symbol branch(const Symbol& x) {
    std::vector<Symbol> parts;
    for (auto count = between(2, 3); count > 0; --count) {
      parts.push_back(one_in(3) ? x : relu(convolve_to(x, one_of({3, 8, 16}), {})));
    }
    return concat(parts, 1);
  }

  Symbol padded(const Symbol& x) {
    const Symbol y = pad(x, {.before = {between(0, 2), 1},
                             .after = {1, between(0, 2)},
                             .axes = {2, 3},
                             .mode = one_in(4) ? PadMode::edge : PadMode::constant,
                             .value = one_in(4) ? 1 : 0});
    return one_in(2) ? pooled(y) : convolve(y);
  }

  Symbol shuffle(const Symbol& x) {
    if (size(x, 1) % 2 != 0) return x;
    const Symbol groups = reshape(x, {0, 2, -1, size(x, 2), size(x, 3)});
    return reshape(transpose(groups, {0, 2, 1, 3, 4}), {0, -1, size(x, 2), size(x, 3)});
  }

  Symbol mix_channels(const Symbol& x) {
    Symbol rows = transpose(x, {0, 2, 3, 1});
    // Over one channel the result is constant, and all gradients before it are rounding noise.
    if (one_in(2) && size(x, 1) > 1) {
      const Symbol scale = weights({size(x, 1)});
      rows = layer_norm(rows, scale, weights({size(x, 1)}), {.epsilon = 0.1});
    }
    const std::int64_t channels = one_of({5, 16, 24});
    const Symbol w = filter({channels, size(x, 1)});
    rows = linear(rows, w, weights({channels}));
    return transpose(one_in(2) ? gelu(rows) : rows, {0, 3, 1, 2});
  }

  Symbol gate(const Symbol& x) {
    const std::array<Dims, 4> axes{{{2, 3}, {1}, {0, 2}, {3, 1}}};
    const ReduceOptions over{.axes = pick(random_, axes), .keepdims = true};
    if (one_in(3)) return x + reshape(mean(x, {.axes = {2}}), {0, 0, 1, -1});
    return x * sigmoid(one_in(2) ? mean(x, over) : max(x, over));
  }

  Symbol turn(const Symbol& x) {
    const std::array<Dims, 3> orders{{{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}}};
    return transpose(x, pick(random_, orders));
  }

  Symbol grow(const Symbol& x) {
    if (size(x, 2) * size(x, 3) > 64) return x;
    if (one_in(2))
      return rescale(x, 2, {.mode = one_in(2) ? Interpolation::nearest : Interpolation::linear});
    return conv_transpose(x, filter({size(x, 1), 6, 2, 3}), {.stride = {2, 2}});
  }

  Symbol cut(const Symbol& x) {
    const auto axis = static_cast<int>(between(1, 3));
    if (size(x, axis) % 2 != 0) return slice(x, axis, size(x, axis), -100, -1);
    const std::vector<Symbol> halves = chunk(x, 2, axis);
    return halves[0] * tanh(halves[1]);
  }

  Random random_;
  std::vector<Symbol> values_;
  int variable_count_ = 0;
};

}  // namespace

RandomNetwork random_network(std::uint64_t seed) { return Builder(seed).build(); }

}  // namespace tarn::test
