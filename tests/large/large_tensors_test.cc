// Pooling and reductions past 2^31 elements and on a million channels, against naive loops.
// Every element is a small integer that follows from its position, so the references are exact.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/parallel.h"
#include "tarn/core/cpu.h"
#include "tarn/ops/pooling_plan.h"
#include "tarn/ops/reduce.h"

namespace tarn::test {
namespace {

using Index = std::int64_t;

/// From 0 to 63, with no period that a wrapped offset could hide in.
int value_at(Index position) {
  auto bits = static_cast<std::uint64_t>(position) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
  return static_cast<int>(bits >> 58);
}

template <class T>
Tensor numbered(const Dims& shape) {
  std::array<T, 64> values;
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = T(static_cast<float>(i));
  Tensor tensor = Tensor::empty(shape, dtype_of<T>);
  T* const data = tensor.data<T>();
  parallel_for(tensor.size(), default_threads(), [&](Index begin, Index end, int) {
    for (Index i = begin; i < end; ++i) data[i] = values.data()[value_at(i)];
  });
  return tensor;
}

/// Every byte is 0xFF, which no right result is.
Tensor unwritten(const TensorType& type) {
  Tensor tensor = Tensor::empty(type);
  std::memset(tensor.raw_data(), 0xFF, tensor.bytes());
  return tensor;
}

/// Compares both ends of `result` whole, and at least `samples` elements spread between them.
template <class T, class Reference>
void expect_matches(const Tensor& result, Index samples, const Reference& reference) {
  const Index size = result.size();
  const Index step = size / samples | 1;
  const Index edge = samples / 10;
  for (Index i = 0; i < size; i += i < edge || i + step + edge > size ? 1 : step) {
    ASSERT_EQ(static_cast<double>(result.data<T>()[i]), static_cast<double>(reference(i)))
        << "at " << i << " of " << to_string(result.type());
  }
}

/// Square windows on [outer, height, width, inner], which is NCHW if `inner` is 1 and NHWC if not.
struct Windows {
  Dims shape;
  Layout layout;
  Index kernel, stride, pad;

  PoolOptions options(PoolType type) const {
    return {type, {kernel, kernel}, {stride, stride}, {}, {pad, pad}};
  }
  TensorType type(DType dtype) const { return {shape, dtype, layout}; }
  Index height() const { return shape[layout.axis_of('H')]; }
  Index width() const { return shape[layout.axis_of('W')]; }
  Index inner() const { return layout.axis_of('C') == 3 ? shape[3] : 1; }
  Index pooled(Index size) const { return (size + 2 * pad - kernel) / stride + 1; }

  /// Visits the input positions of one output, in row-major order.
  template <class Visit>
  void for_each_tap(Index output, const Visit& visit) const {
    const Index column = output / inner() % pooled(width());
    const Index row = output / inner() / pooled(width()) % pooled(height());
    const Index outer = output / inner() / pooled(width()) / pooled(height());
    for (Index h = row * stride - pad; h < row * stride - pad + kernel; ++h) {
      for (Index w = column * stride - pad; w < column * stride - pad + kernel; ++w) {
        if (h < 0 || h >= height() || w < 0 || w >= width()) continue;
        visit(((outer * height() + h) * width() + w) * inner() + output % inner());
      }
    }
  }

  /// Visits the outputs whose windows hold one input position.
  template <class Visit>
  void for_each_window(Index position, const Visit& visit) const {
    const Index w = position / inner() % width() + pad;
    const Index h = position / inner() / width() % height() + pad;
    const Index outer = position / inner() / width() / height();
    for (Index row = h / stride; row >= 0 && h - row * stride < kernel; --row) {
      for (Index column = w / stride; column >= 0 && w - column * stride < kernel; --column) {
        if (row >= pooled(height()) || column >= pooled(width())) continue;
        visit(((outer * pooled(height()) + row) * pooled(width()) + column) * inner() +
              position % inner());
      }
    }
  }

  Index winner(Index output) const {
    Index best = -1;
    for_each_tap(output, [&](Index tap) {
      if (best < 0 || value_at(tap) > value_at(best)) best = tap;
    });
    return best;
  }
};

constexpr Index pooled_samples = 500'000;

template <class T>
void check_forward(const Windows& windows) {
  const Tensor x = numbered<T>(windows.shape);
  PoolingPlan largest(windows.options(PoolType::max), windows.type(dtype_of<T>));
  Tensor y = unwritten(largest.output_type());
  largest.forward(x, y);
  expect_matches<T>(y, pooled_samples, [&](Index i) { return value_at(windows.winner(i)); });
  if constexpr (is_floating(dtype_of<T>)) {
    PoolingPlan(windows.options(PoolType::sum), windows.type(dtype_of<T>)).forward(x, y);
    expect_matches<T>(y, pooled_samples, [&](Index i) {
      int total = 0;
      windows.for_each_tap(i, [&](Index tap) { total += value_at(tap); });
      return total;
    });
  }
}

template <class T>
void check_backward(const Windows& windows) {
  // The gradient takes the place of the input, to halve the memory.
  const Tensor x = numbered<T>(windows.shape);
  for (const PoolType type : {PoolType::max, PoolType::sum}) {
    PoolingPlan plan(windows.options(type), windows.type(dtype_of<T>));
    const Tensor workspace = unwritten(plan.workspace_type());
    if (type == PoolType::max) plan.forward(x, unwritten(plan.output_type()), workspace);
    plan.backward(numbered<T>(plan.output_type().shape), workspace, x);
    expect_matches<T>(x, pooled_samples, [&](Index i) {
      int total = 0;
      windows.for_each_window(i, [&](Index output) {
        if (type == PoolType::sum || windows.winner(output) == i) total += value_at(output);
      });
      return total;
    });
  }
}

TEST(LargePooling, OnePlanePast2To31) {
  check_forward<float>({{1, 1, 46'500, 46'501}, "NCHW", 3, 2, 1});
  check_backward<float16>({{1, 1, 46'500, 46'501}, "NCHW", 3, 2, 1});
}

TEST(LargePooling, ManyPlanesPast2To31) {
  check_forward<float16>({{33, 64, 1024, 1022}, "NCHW", 2, 2, 0});
  check_backward<float16>({{33, 64, 1024, 1022}, "NCHW", 2, 2, 0});
}

TEST(LargePooling, ChannelsLastPast2To31) {
  check_forward<float16>({{1, 5900, 5901, 63}, "NHWC", 3, 2, 1});
  check_backward<float16>({{1, 5900, 5901, 63}, "NHWC", 3, 2, 1});
}

TEST(LargePooling, AResultPast2To32) {
  check_forward<std::uint8_t>({{1, 2, 46'500, 46'501}, "NCHW", 3, 1, 1});
}

TEST(LargePooling, IndicesPast2To31) {
  const Windows windows{{1, 1, 46'500, 46'501}, "NCHW", 4, 4, 0};
  PoolingPlan plan(windows.options(PoolType::max), windows.type(DType::int8));
  const Tensor indices = unwritten({plan.output_type().shape, DType::int64});
  plan.forward_with_indices(numbered<std::int8_t>(windows.shape), unwritten(plan.output_type()),
                            indices);
  expect_matches<Index>(indices, pooled_samples, [&](Index i) { return windows.winner(i); });
}

TEST(LargePooling, AMillionChannels) {
  for (const Windows& windows : {Windows{{2, 1'000'003, 5, 6}, "NCHW", 3, 2, 1},
                                 Windows{{2, 5, 6, 1'000'003}, "NHWC", 3, 2, 1}}) {
    check_forward<float>(windows);
    check_backward<float>(windows);
  }
}

/// Reduces the middle axis of a tensor of rank 3.
template <class T>
void check_reductions(const Tensor& x) {
  const Index length = x.shape()[1];
  const Index inner = x.shape()[2];
  const auto along = [&](Index result, Index i) {
    return value_at((result / inner * length + i) * inner + result % inner);
  };
  const auto first_largest = [&](Index result) {
    Index best = 0;
    for (Index i = 1; i < length; ++i) best = along(result, i) > along(result, best) ? i : best;
    return best;
  };
  const Index samples = std::max<Index>(20'000'000 / length, 10);
  expect_matches<T>(sum(x, {.axes = {1}}), samples, [&](Index result) {
    Index total = 0;
    for (Index i = 0; i < length; ++i) total += along(result, i);
    return total;
  });
  expect_matches<T>(max(x, {.axes = {1}}), samples,
                    [&](Index result) { return along(result, first_largest(result)); });
  expect_matches<Index>(argmax(x, {.axes = {1}}), samples, first_largest);
}

TEST(LargeReduce, EachAxisPast2To31) {
  const Tensor x = numbered<float>({33, 8191, 8009});
  for (const Dims& shape : {x.shape(), Dims{33 * 8191, 8009, 1}, Dims{1, 33 * 8009, 8191}}) {
    check_reductions<float>(x.viewed_as({shape}));
  }
}

TEST(LargeReduce, OneRunPast2To31) {
  constexpr Index size = (Index{1} << 31) + 12'345;
  const Tensor x = numbered<float>({1, 1, size});
  Index total = 0;
  for (Index i = 0; i < size; ++i) total += value_at(i);
  x.data<float>()[size - 7] = 100;
  total += 100 - value_at(size - 7);

  const double average = static_cast<double>(total) / size;
  EXPECT_NEAR(mean(x).to_doubles()[0], average, 1e-6 * average);
  EXPECT_EQ(argmax(x).to_vector<Index>()[0], size - 7);
  const auto pooled = [&](PoolType type) {
    const Tensor y = unwritten({{1, 1, 1}});
    PoolingPlan({.type = type, .global = true}, x.type()).forward(x, y);
    return y.to_doubles()[0];
  };
  EXPECT_EQ(pooled(PoolType::max), 100);
  EXPECT_NEAR(pooled(PoolType::avg), average, 1e-6 * average);
}

TEST(LargeReduce, AMillionChannels) {
  for (const Dims& shape : {Dims{1'000'003, 49, 1}, Dims{2, 49, 1'000'003}, Dims{3, 200'003, 5}}) {
    check_reductions<float>(numbered<float>(shape));
  }
}

}  // namespace
}  // namespace tarn::test
