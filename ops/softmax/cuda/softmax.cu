// A block's threads are [lines, lanes, columns]: `columns` neighbours along the inner axis, and
// `lanes` threads that share one line along the softmax's axis. Each keeps its first elements in
// registers, so all but very long lines are read once.

#include <bit>
#include <cmath>
#include <limits>

#include "core/cuda/collective.h"
#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "ops/cuda/families.h"
#include "ops/floating.h"
#include "ops/softmax/plan.h"

namespace tarn::softmaxes::gpu {
namespace {

using namespace tarn::gpu;

constexpr int most_threads = 512;

/// How many elements a thread keeps.
template <class T>
constexpr int held_of = sizeof(T) == 8 ? 4 : 16;

struct Geometry {
  Plan plan;
  /// Powers of two.
  Divider<int> columns;
  Divider<int> lanes;
  int lines;
  /// Each lane has `rounds` elements, and the first `left_over` lanes have one more.
  std::int64_t rounds;
  std::int64_t left_over;
  /// A strip is `columns` lines side by side. There are `strips` for each outer index.
  Divider<std::int64_t> strips;
};

/// Gives each lane of a line what they all combine to. The whole block must call it.
template <class Value, class Combine>
__device__ Value across_lanes(Value value, const Geometry& geometry, const Combine& combine) {
  const int columns = geometry.columns.divisor();
  const int span = columns * geometry.lanes.divisor();
  for (int distance = columns; distance < min_of(span, warp_size); distance *= 2) {
    value = combine(value, exchange_in_warp(value, distance));
  }
  if (span <= warp_size) return value;
  Value* const shared = shared_memory<Value>();
  const auto thread = static_cast<int>(threadIdx.x);
  shared[thread] = value;
  __syncthreads();
  const int first = (thread & -span) + thread % warp_size;
  value = shared[first];
  for (int i = warp_size; i < span; i += warp_size) value = combine(value, shared[first + i]);
  __syncthreads();
  return value;
}

/// A thread's elements: `count` of them, `step` apart.
template <class Index>
struct Share {
  std::int64_t first;
  Index step;
  Index count;
};

template <class Index>
__device__ Share<Index> share_of_thread(const Geometry& geometry) {
  const Plan& plan = geometry.plan;
  const auto [rest, column] = geometry.columns.divide(static_cast<int>(threadIdx.x));
  const auto [line, lane] = geometry.lanes.divide(rest);
  const auto [outer, strip] =
      geometry.strips.divide(std::int64_t{blockIdx.x} * geometry.lines + line);
  const std::int64_t inner = strip * geometry.columns.divisor() + column;
  const bool is_inside = outer < plan.outer && inner < plan.inner;
  return {
      (outer * plan.count + lane) * plan.inner + inner,
      static_cast<Index>(geometry.lanes.divisor() * plan.inner),
      is_inside ? static_cast<Index>(geometry.rounds + (lane < geometry.left_over ? 1 : 0)) : 0};
}

/// `Index` holds the offsets within one outer index.
template <class T, class Index>
__global__ void __launch_bounds__(most_threads, 1) normalise(const T* x, T* y, Geometry geometry) {
  using Value = Compute<T>;
  constexpr Value lowest = -std::numeric_limits<Value>::infinity();
  const Share<Index> share = share_of_thread<Index>(geometry);
  x += share.first;
  y += share.first;
  const auto for_each_unheld = [&](const auto& visit) {
#pragma unroll 2
    for (Index i = held_of<T>; i < share.count; ++i) visit(i, widen(x[i * share.step]));
  };

  Value held[held_of<T>];
  Value most = lowest;
#pragma unroll
  for (int i = 0; i < held_of<T>; ++i)
    held[i] = i < share.count ? widen(x[i * share.step]) : lowest;
#pragma unroll
  for (int i = 0; i < held_of<T>; ++i) most = std::fmax(most, held[i]);
  for_each_unheld([&](Index, Value value) { most = std::fmax(most, value); });
  // A NaN is passed over here, but it reaches the total, and through that every result.
  most = across_lanes(most, geometry, [](Value a, Value b) { return std::fmax(a, b); });

  const bool takes_logarithms = geometry.plan.form == Form::logarithms;
  Value total = 0;
#pragma unroll
  for (int i = 0; i < held_of<T>; ++i) {
    const Value power = std::exp(held[i] - most);
    total += power;
    held[i] = takes_logarithms ? held[i] - most : power;
  }
  double long_total = total;
  for_each_unheld([&](Index, Value value) { long_total += std::exp(value - most); });
  total = across_lanes(static_cast<Value>(long_total), geometry,
                       [](Value a, Value b) { return a + b; });

  const Value scale = takes_logarithms ? std::log(total) : 1 / total;
  const auto store = [&](Index i, Value value) {
    T& to = y[i * share.step];
    value = takes_logarithms ? value - scale : value * scale;
    to = narrow<T>(geometry.plan.request == Request::add ? widen(to) + value : value);
  };
#pragma unroll
  for (int i = 0; i < held_of<T>; ++i) {
    if (i < share.count) store(i, held[i]);
  }
  for_each_unheld([&](Index i, Value value) {
    store(i, takes_logarithms ? value - most : std::exp(value - most));
  });
}

/// The least power of two from `wanted` up, but at most `most`.
int power_of_two(std::int64_t wanted, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(min_of<std::int64_t>(wanted, most))));
}

template <class T>
Kernel prepare_for(const Plan& plan) {
  const int columns = power_of_two(plan.inner, warp_size);
  // Enough lanes to hold a line, and to read whole sectors of 32 bytes.
  const std::int64_t wanted = max_of(ceil_div<std::int64_t>(plan.count, held_of<T>),
                                     min_of<std::int64_t>(plan.count / 2, 8 / columns));
  const int lanes = power_of_two(wanted, most_threads / columns);
  const int threads = max_of(columns * lanes, default_block_size);
  const auto strips = ceil_div<std::int64_t>(plan.inner, columns);
  const Geometry geometry{.plan = plan,
                          .columns = Divider<int>(columns),
                          .lanes = Divider<int>(lanes),
                          .lines = threads / (columns * lanes),
                          .rounds = plan.count / lanes,
                          .left_over = plan.count % lanes,
                          .strips = Divider<std::int64_t>(strips)};
  const auto blocks = ceil_div<std::int64_t>(plan.outer * strips, geometry.lines);
  const bool fits_int = (plan.count + lanes) * plan.inner <= std::numeric_limits<int>::max();
  const auto kernel = fits_int ? normalise<T, int> : normalise<T, std::int64_t>;
  const LaunchShape shape{static_cast<unsigned>(blocks), static_cast<unsigned>(threads),
                          threads * sizeof(Compute<T>)};
  const auto run = [=](const KernelCall& call) {
    launch(kernel, shape, call.stream, call.input<T>(0), call.output<T>(0), geometry);
  };
  return {.run = run, .name = "softmax"};
}

Kernel prepare(const Plan& plan) {
  return visit_floating(plan.dtype,
                        [&]<class T>(std::type_identity<T>) { return prepare_for<T>(plan); });
}

}  // namespace
}  // namespace tarn::softmaxes::gpu

void tarn::gpu::register_softmax(Registry& registry) {
  using softmaxes::Form;
  const auto add = [&](const char* name, Form form) {
    registry.at(name).set<FCompute<Gpu>>([form](const KernelSpec& spec) {
      return softmaxes::gpu::prepare(softmaxes::make_plan(form, spec));
    });
  };
  add("Softmax", Form::probabilities);
  add("LogSoftmax", Form::logarithms);
}
