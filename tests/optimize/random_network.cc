#include "tests/optimize/random_network.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/conv.h"
#include "tarn/ops/conv_transpose.h"
#include "tarn/ops/dropout.h"
#include "tarn/ops/layout.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/norm.h"
#include "tarn/ops/pooling.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/resize.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"
#include "tests/optimize/random_parts.h"

namespace tarn::test {
namespace {

class NetworkBuilder : public RandomParts<NetworkBuilder> {
 public:
  NetworkBuilder(std::uint64_t seed, DType dtype) : RandomParts(seed, dtype) {}

  RandomNetwork build() {
    constexpr Block blocks[] = {
        {"conv", &NetworkBuilder::convolve},       {"conv", &NetworkBuilder::convolve},
        {"conv", &NetworkBuilder::convolve},       {"activation", &NetworkBuilder::activate},
        {"activation", &NetworkBuilder::activate}, {"pool", &NetworkBuilder::pooled},
        {"pool", &NetworkBuilder::pooled},         {"residual", &NetworkBuilder::add_residual},
        {"affine", &NetworkBuilder::scale_shift},  {"norm", &NetworkBuilder::normalize},
        {"branches", &NetworkBuilder::branch},     {"pad", &NetworkBuilder::padded},
        {"shuffle", &NetworkBuilder::shuffle},     {"dense", &NetworkBuilder::mix_channels},
        {"gate", &NetworkBuilder::gate},           {"turn", &NetworkBuilder::turn},
        {"grow", &NetworkBuilder::grow},           {"cut", &NetworkBuilder::cut},
        {"transition", &NetworkBuilder::compress}, {"bottleneck", &NetworkBuilder::expand},
        {"layout", &NetworkBuilder::in_a_layout}};
    const Dims sizes = input_sizes();
    Shape declared = sizes;
    declared[0] = "batch";
    RandomNetwork network = chain(blocks, between(2, is_large_ ? 3 : 8), sizes, declared);
    if (one_in(3) && sizes[0] > 0) network.outputs.back() = flatten(network.outputs.back());
    return network;
  }

 private:
  static std::int64_t size(const Symbol& x, int axis) { return x.shape()[axis].size(); }

  /// `first`, and then a number for each spatial axis.
  Dims per_axis(std::int64_t least, std::int64_t most, Dims first = {}) {
    for (int i = 2; i < rank_; ++i) first.push_back(between(least, most));
    return first;
  }
  Dims spatial_axes() const { return AxisOrder::plain(rank_).axes().slice(2, rank_); }
  Dims spatial_sizes(const Symbol& x, Dims first = {}) const {
    for (int i = 2; i < rank_; ++i) first.push_back(size(x, i));
    return first;
  }
  int any_axis() { return static_cast<int>(between(1, rank_ - 1)); }

  Dims input_sizes() {
    const Dims first{one_in(30) ? 0 : between(1, 3), one_of({1, 3, 8, 18, 32})};
    return is_large_ ? per_axis(16, 40, first)
                     : per_axis(rank_ == 4 ? 3 : 1, rank_ == 5 ? 6 : 14, first);
  }

  Symbol filter(const Dims& shape) {
    const double bound =
        std::sqrt(3.0 / static_cast<double>(shape.slice(1, shape.size()).product()));
    return weights(shape, -bound, bound);
  }
  Symbol statistic(std::int64_t channels) {
    return buffer("b" + std::to_string(++variable_count_),
                  random_tensor(random_, {{channels}, dtype_}, 0.5, 2));
  }

  /// Without a stride, it keeps the spatial sizes.
  Symbol convolve_to(const Symbol& x, std::int64_t channels, ConvOptions options = {},
                     std::int64_t kernel = 0) {
    if (kernel == 0) kernel = one_of({1, 1, 3, 3, 3, rank_ == 5 ? 2 : 5});
    options.convention = one_in(2) ? PoolConvention::same_upper : PoolConvention::same_lower;
    const Symbol w = filter(per_axis(kernel, kernel, {channels, size(x, 1) / options.groups}));
    return one_in(3) ? conv(x, w, options) : conv(x, w, weights({channels}), options);
  }

  Symbol convolve(const Symbol& x) {
    ConvOptions options;
    if (one_in(4)) options.stride = per_axis(1, 3);
    if (one_in(8)) options.dilation = per_axis(1, 2);
    if (one_in(4)) options.groups = size(x, 1) % 2 == 0 && one_in(3) ? 2 : size(x, 1);
    const std::int64_t channels = options.groups > 1 ? size(x, 1) * one_of({1, 1, 1, 2})
                                                     : one_of({2, 7, 16, 20, 32, 40, 64, 72});
    const Symbol y = convolve_to(x, channels, options);
    const Symbol z = one_in(3) ? relu(y) : y;
    return one_in(is_large_ ? 2 : 8) ? pooled(z) : z;
  }

  /// As between the blocks of DenseNet.
  Symbol compress(const Symbol& x) {
    const Symbol joined = one_in(2) ? x : concat({x, convolve_to(x, 5)}, 1);
    const Symbol rectified = relu(scale_shift(joined));
    const Symbol y = convolve_to(rectified, one_of({6, 16}), {}, 1);
    return one_in(3) ? y : pooled(y);
  }

  /// As in MobileNet.
  Symbol expand(const Symbol& x) {
    const std::int64_t channels = is_large_ ? one_of({100, 144}) : 24;
    const Symbol wide = activate(convolve_to(x, channels, {}, 1));
    const Symbol y = convolve_to(wide, channels, {.stride = per_axis(1, 2), .groups = channels});
    return convolve_to(activate(y), 8, {}, 1);
  }

  Symbol in_a_layout(const Symbol& x) {
    const Symbol last = to_layout(x, Layout::channels_last(rank_ - 2));
    const Symbol w = filter(per_axis(1, 1, {16, size(x, 1)}));
    const Symbol rectified = relu(one_in(3) ? last : conv(last, w));
    const Symbol y = pool(rectified, {.kernel = per_axis(2, 3), .pad = per_axis(1, 1)});
    const Symbol named = to_layout(y, Layout::channels_first(rank_ - 2));
    return reshape(named, spatial_sizes(named, {-1, size(named, 1)}));
  }

  Symbol activate(const Symbol& x) {
    switch (between(0, 8)) {
      case 0: return clip(x, -0.5, 1);
      case 1: return x * sigmoid(x);
      case 2: return x * (erf(x / std::numbers::sqrt2) + 1) * 0.5;
      case 3: return hard_sigmoid(x, {.alpha = 1.0 / 6}) * x;
      case 4: return tanh(x * x - 1) + leaky_relu(x);
      case 5: return softmax(x, any_axis());
      case 6: return dropout(x, 0.25);
      default: return relu(x);
    }
  }

  Symbol pooled(const Symbol& x) {
    using enum PoolConvention;
    PoolOptions options{
        .type = pick(random_, std::array{PoolType::max, PoolType::max, PoolType::avg, PoolType::avg,
                                         PoolType::sum, PoolType::lp}),
        .global = one_in(8)};
    if (options.global) return pool(x, options);
    options.kernel = per_axis(2, 3);
    options.stride = per_axis(1, 3);
    options.convention = pick(random_, std::array{valid, valid, ceil, ceil, same_upper});
    options.count_include_pad = one_in(2);
    if (options.convention != same_upper) {
      const std::int64_t least = std::ranges::min(spatial_sizes(x)) < 3 ? 1 : 0;
      options.pad_begin = per_axis(least, 1);
      options.pad_end = per_axis(least, 1);
    }
    const Symbol y = pool(x, options);
    return options.type == PoolType::sum ? y * 0.25 : y;
  }

  Symbol add_residual(const Symbol& x) {
    for (const Symbol& earlier : values_) {
      if (earlier.shape() == x.shape() && one_in(2)) return earlier + x;
    }
    return relu(convolve_to(x, size(x, 1)) + x);
  }

  Symbol scale_shift(const Symbol& x) {
    const Dims shape = one_in(4) ? Dims{size(x, rank_ - 1)} : per_axis(1, 1, {size(x, 1)});
    const Symbol scaled = x * weights(shape);
    return scaled + weights(shape);
  }

  Symbol normalize(const Symbol& given) {
    const std::int64_t channels = size(given, 1);
    // No trained bias reaches the norm linearly: its gradient would be 0, and only noise is left.
    Symbol x = tanh(given);
    if (one_in(2)) {
      const Symbol w = filter(per_axis(3, 3, {channels, channels}));
      x = conv(x, w, statistic(channels), {.convention = PoolConvention::same_upper});
    }
    const Symbol scale = weights({channels}, 0.5, 1.5);
    const Symbol bias = weights({channels});
    // A large epsilon keeps a flat channel from magnifying rounding errors.
    if (one_in(4) || spatial_sizes(x).product() == 1)
      return group_norm(x, scale, bias, {.groups = channels % 2 == 0 ? 2 : 1, .epsilon = 0.1});
    const Symbol mean = statistic(channels);
    const Symbol y = batch_norm(x, scale, bias, mean, statistic(channels), {.epsilon = 0.1});
    return one_in(2) ? y : relu(one_in(2) ? y : y + x);
  }

  Symbol branch(const Symbol& x) {
    std::vector<Symbol> parts;
    for (auto count = between(2, 3); count > 0; --count) {
      parts.push_back(one_in(5) ? x : relu(convolve_to(x, one_of({3, 8, 16}))));
    }
    return one_in(3) ? pooled(concat(parts, 1)) : concat(parts, 1);
  }

  Symbol padded(const Symbol& x) {
    const Symbol y = pad(x, {.before = per_axis(0, 2),
                             .after = per_axis(0, 2),
                             .axes = spatial_axes(),
                             .mode = one_in(4) ? PadMode::edge : PadMode::constant,
                             .value = one_in(4) ? 1 : 0});
    return one_in(2) ? pooled(y) : convolve(y);
  }

  Symbol shuffle(const Symbol& x) {
    if (size(x, 1) % 2 != 0) return x;
    const Symbol groups = reshape(x, spatial_sizes(x, {-1, 2, size(x, 1) / 2}));
    Dims axes = AxisOrder::plain(rank_ + 1).axes();
    std::swap(axes[1], axes[2]);
    return reshape(transpose(groups, axes), spatial_sizes(x, {-1, size(x, 1)}));
  }

  Symbol mix_channels(const Symbol& x) {
    const AxisOrder last = AxisOrder::channels_last(rank_);
    Symbol rows = transpose(x, last.axes());
    // Over one channel the result is constant, and all gradients before it are rounding noise.
    if (one_in(2) && size(x, 1) > 1) {
      const Symbol scale = weights({size(x, 1)});
      rows = layer_norm(rows, scale, weights({size(x, 1)}), {.epsilon = 0.1});
    }
    const std::int64_t channels = one_of({5, 16, 24});
    const Symbol w = filter({channels, size(x, 1)});
    rows = linear(rows, w, weights({channels}));
    return transpose(one_in(2) ? gelu(rows) : rows, last.inverse().axes());
  }

  Symbol gate(const Symbol& x) {
    const std::array<Dims, 4> axes{{spatial_axes(), {1}, {0, 2}, {-1, 1}}};
    const ReduceOptions over{.axes = pick(random_, axes), .keepdims = true};
    if (one_in(3)) return x + unsqueeze(mean(x, {.axes = {2}}), {2});
    return x * sigmoid(one_in(2) ? mean(x, over) : max(x, over));
  }

  Symbol turn(const Symbol& x) {
    Dims axes = AxisOrder::plain(rank_).axes();
    std::shuffle(axes.begin() + 1, axes.end(), random_);
    return transpose(x, axes);
  }

  Symbol grow(const Symbol& x) {
    if (spatial_sizes(x).product() > 64) return x;
    if (one_in(2))
      return rescale(x, 2, {.mode = one_in(2) ? Interpolation::nearest : Interpolation::linear});
    const Symbol w = filter(per_axis(2, 3, {size(x, 1), 6}));
    return conv_transpose(x, w, {.stride = per_axis(1, 2)});
  }

  Symbol cut(const Symbol& x) {
    const int axis = any_axis();
    if (size(x, axis) % 2 != 0) return slice(x, axis, size(x, axis), -100, -1);
    const std::vector<Symbol> halves = chunk(x, 2, axis);
    return halves[0] * tanh(halves[1]);
  }

  int rank_ = static_cast<int>(one_of({3, 4, 4, 4, 5}));
  /// Convolutions hand on their results in bands only if the planes are large.
  bool is_large_ = rank_ == 4 && one_in(4);
};

}  // namespace

RandomNetwork random_network(std::uint64_t seed, DType dtype) {
  return NetworkBuilder(seed, dtype).build();
}

}  // namespace tarn::test
