#include <algorithm>
#include <cmath>
#include <utility>

#include "tarn/core/axis_order.h"
#include "tarn/ops/broadcast.h"
#include "tarn/ops/matmul.h"
#include "tarn/ops/rearrange.h"
#include "tarn/ops/reduce.h"
#include "tarn/ops/shape.h"
#include "tarn/ops/softmax.h"
#include "tarn/ops/unary.h"
#include "tests/optimize/random_network.h"
#include "tests/optimize/random_parts.h"

namespace tarn::test {
namespace {

class ExpressionBuilder : public RandomParts<ExpressionBuilder> {
 public:
  ExpressionBuilder(std::uint64_t seed, DType dtype) : RandomParts(seed, dtype) {}

  RandomNetwork build() {
    constexpr Block blocks[] = {
        {"unary", &ExpressionBuilder::apply_unary}, {"binary", &ExpressionBuilder::combine},
        {"binary", &ExpressionBuilder::combine},    {"binary", &ExpressionBuilder::combine},
        {"turn", &ExpressionBuilder::turn},         {"turn", &ExpressionBuilder::turn},
        {"view", &ExpressionBuilder::view},         {"reduce", &ExpressionBuilder::reduce},
        {"product", &ExpressionBuilder::multiply},  {"product", &ExpressionBuilder::multiply},
        {"move", &ExpressionBuilder::rearrange},    {"norm", &ExpressionBuilder::normalize}};
    Dims sizes;
    for (auto rank = between(1, 4); rank > 0; --rank) sizes.push_back(any_size(sizes));
    return chain(blocks, between(3, 10), sizes, sizes);
  }

 private:
  static Dims shape(const Symbol& x) { return x.shape().sizes(); }
  int any_axis(const Symbol& x) { return static_cast<int>(between(0, x.shape().rank() - 1)); }

  /// Of an axis beside others.
  std::int64_t any_size(const Dims& others) {
    if (one_in(60)) return 0;
    return others.product() > 500 ? 1 : one_of({1, 2, 3, 6, 16, 37});
  }

  /// It broadcasts with `x`, and may widen it.
  Symbol partner(const Symbol& x) {
    for (const Symbol& earlier : values_) {
      if (shape(earlier) == shape(x) && one_in(3)) return earlier;
    }
    Dims sizes = one_in(8) && x.shape().rank() < 5 ? Dims{between(1, 2)} : Dims{};
    const int first = sizes.empty() && one_in(2) ? any_axis(x) : 0;
    for (const std::int64_t size : shape(x).slice(first, x.shape().rank())) {
      sizes.push_back(one_in(3) ? 1 : size == 1 && one_in(4) ? 2 : size);
    }
    if (one_in(6)) return tanh(sum(x, {.axes = {any_axis(x)}, .keepdims = true}));
    return weights(sizes);
  }

  Symbol apply_unary(const Symbol& x) {
    switch (between(0, 4)) {
      case 0: return clip(x, -0.5, 0.75);
      case 1: return sigmoid(x) * x;
      case 2: return tanh(x);
      case 3: return cast(cast(x, DType::float64), dtype_);
      default: return relu(x);
    }
  }

  Symbol combine(const Symbol& x) {
    Symbol a = x, b = partner(x);
    if (one_in(2)) std::swap(a, b);
    switch (between(0, 7)) {
      case 0: return a * b;
      case 1: return a - b;
      case 2: return a / (b * b + 1);
      case 3: return where(less(a, 0.25), a, b);
      case 4: return broadcast_like(x, a + b);
      default: return a + b;
    }
  }

  Symbol turn(const Symbol& x) {
    Dims axes = AxisOrder::plain(x.shape().rank()).axes();
    std::shuffle(axes.begin(), axes.end(), random_);
    return transpose(x, axes);
  }

  Symbol view(const Symbol& x) {
    Dims sizes;
    for (const std::int64_t size : shape(x)) {
      if (!sizes.empty() && one_in(3)) {
        sizes[sizes.size() - 1] *= size;
        continue;
      }
      const std::int64_t outer = size % 2 + 2;
      const bool splits = x.shape().rank() < 4 && size % outer == 0 && one_in(2);
      if (splits) sizes.push_back(outer);
      sizes.push_back(splits ? size / outer : size);
    }
    return call_op("Reshape", ReshapeOptions{sizes, true}, x);
  }

  Symbol reduce(const Symbol& x) {
    const ReduceOptions over{.axes = {any_axis(x)}, .keepdims = one_in(2)};
    if (one_in(3) || shape(x).product() == 0) return tanh(sum(x, over));
    return one_in(2) ? mean(x, over) : max(x, over);
  }

  Symbol multiply(const Symbol& x) {
    const int rank = x.shape().rank();
    const MatMulOptions options{rank > 1 && one_in(3), one_in(3)};
    const std::int64_t depth = shape(x)[rank - (options.transpose_a ? 2 : 1)];
    const double bound = 1 / std::sqrt(static_cast<double>(depth + 1));
    if (one_in(10)) return matmul(x, weights({depth}, -bound, bound), {options.transpose_a});
    const std::int64_t columns = shape(x).product() > 500 * depth ? 2 : any_size({});
    Dims sizes = rank > 2 && one_in(3) ? shape(x).slice(rank - 3, rank - 2) : Dims{};
    sizes.push_back(options.transpose_b ? columns : depth);
    sizes.push_back(options.transpose_b ? depth : columns);
    const Symbol y = matmul(x, weights(sizes, -bound, bound), options);
    return one_in(2) ? y : y + partner(y);
  }

  Symbol rearrange(const Symbol& x) {
    const int axis = any_axis(x);
    const std::int64_t size = shape(x)[axis];
    Dims repeats = Dims::filled(x.shape().rank(), 1);
    repeats[axis] = between(1, 2);
    switch (between(0, size == 0 ? 2 : 5)) {
      case 0: return concat({x, tanh(x)}, axis);
      case 1: return tile(x, repeats);
      case 2: return slice(x, SliceRanges{{between(0, 1)}, {size}, {axis}, {between(1, 2)}});
      case 3:
        return pad(x, {.before = {between(0, 2)},
                       .after = {between(0, 1)},
                       .axes = {axis},
                       .mode = PadMode::wrap});
      case 4: return gather(x, std::vector{size - 1, between(0, size - 1)}, axis);
      default: return softmax(x, axis);
    }
  }

  /// A layer norm as old exporters spell it.
  Symbol normalize(const Symbol& x) {
    if (shape(x).product() == 0) return x;
    const ReduceOptions over{.axes = {one_in(3) ? any_axis(x) : -1}, .keepdims = true};
    const Symbol centred = x - mean(x, over);
    const Symbol y = centred / sqrt(mean(centred * centred, over) + 0.5);
    const Symbol scaled = y * partner(y);
    return scaled + partner(scaled);
  }
};

}  // namespace

RandomNetwork random_expression(std::uint64_t seed, DType dtype) {
  return ExpressionBuilder(seed, dtype).build();
}

}  // namespace tarn::test
