// Gather on a GPU. Its gradient sorts the indices, so that one thread sums each part of a row in a
// fixed order.

#include <utility>

#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "graph/cuda/failure.h"
#include "ops/add_request.h"
#include "ops/cuda/families.h"
#include "ops/floating.h"
#include "ops/shape/gather_plan.h"

namespace tarn::gpu {
namespace {

using shapes::GatherPlan;
using Byte = std::uint8_t;
using Index = std::int64_t;

/// Numbers the parts of [outer, rows, parts] in row-major order.
class Places {
 public:
  Places(Index outer, Index rows, Index parts)
      : count_(outer * rows * parts), rows_(rows), parts_(parts) {}

  struct Place {
    Index outer;
    Index row;
    Index part;
  };

  TARN_HOST_DEVICE Index count() const { return count_; }
  __device__ Index parts() const { return parts_.divisor(); }
  __device__ Place at(Index number) const {
    const auto [line, part] = parts_.divide(number);
    const auto [outer, row] = rows_.divide(line);
    return {outer, row, part};
  }

 private:
  Index count_;
  Divider<Index> rows_, parts_;
};

template <int Bytes>
__global__ void copy_rows(const GatherPlan plan, const Places places, const Byte* __restrict__ x,
                          const void* indices, Byte* __restrict__ y, const FailureReport report) {
  for (auto i = grid_thread(); i < places.count(); i += grid_threads()) {
    const auto [outer, position, part] = places.at(i);
    const Index index = plan.index(indices, position);
    Pack<Byte, Bytes> word{};
    if (plan.is_in_range(index)) {
      const Index line = outer * plan.rows + plan.row_of(index);
      word = load_pack<Bytes>(x + (line * places.parts() + part) * Bytes);
    } else {
      report.fail(index);
    }
    store_pack(y + i * Bytes, word);
  }
}

template <int Bytes = pack_bytes>
void queue_copy(const GatherPlan& plan, const KernelCall& call) {
  const auto* const x = call.input<Byte>(0);
  auto* const y = call.output<Byte>(0);
  if constexpr (Bytes > 1) {
    if (plan.row_bytes() % Bytes != 0 || !is_aligned(x, Bytes) || !is_aligned(y, Bytes)) {
      return queue_copy<Bytes / 2>(plan, call);
    }
  }
  const Places places(plan.outer, plan.count, plan.row_bytes() / Bytes);
  launch(copy_rows<Bytes>, threads_for_each(places.count()), call.stream, plan, places, x,
         call.inputs[1], y, FailureReport(call));
}

Kernel prepare_gather(const KernelSpec& spec) {
  const GatherPlan plan(spec);
  return {.run = [plan](const KernelCall& call) { queue_copy(plan, call); },
          .name = "rows",
          .explain_failure = plan.explain_bad_index()};
}

/// A position in the indices, and the row that it names.
struct alignas(16) Entry {
  Index row;
  Index position;

  __device__ bool operator<(const Entry& other) const {
    return row < other.row || (row == other.row && position < other.position);
  }
};

/// How many entries of a sorted run come before `entry`.
__device__ Index rank_in(const Entry* run, Index length, const Entry entry) {
  Index low = 0;
  while (low < length) {
    const Index middle = (low + length) / 2;
    if (run[middle] < entry) {
      low = middle + 1;
    } else {
      length = middle;
    }
  }
  return low;
}

constexpr int first_run_length = default_block_size;

/// A block sorts one run: each thread counts the entries that come before its own.
__global__ void __launch_bounds__(first_run_length)
    sort_runs(const GatherPlan plan, const void* indices, Entry* sorted,
              const FailureReport report) {
  __shared__ Index rows[first_run_length];
  const Index position = grid_thread();
  const Index first = position - threadIdx.x;
  if (position < plan.count) {
    const Index index = plan.index(indices, position);
    if (!plan.is_in_range(index)) report.fail(index);
    rows[threadIdx.x] = plan.is_in_range(index) ? plan.row_of(index) : plan.rows;
  }
  __syncthreads();
  if (position >= plan.count) return;
  const Entry own{rows[threadIdx.x], position};
  const auto length = static_cast<int>(min_of<Index>(plan.count - first, first_run_length));
  int rank = 0;
  for (int i = 0; i < length; ++i) rank += Entry{rows[i], first + i} < own ? 1 : 0;
  sorted[first + rank] = own;
}

/// Merges each pair of runs. `length` is a power of two.
__global__ void merge_runs(const Entry* __restrict__ from, Entry* __restrict__ to, Index count,
                           Index length) {
  for (auto i = grid_thread(); i < count; i += grid_threads()) {
    const Index other = min_of((i & -length) ^ length, count);
    to[(i & ~length) + rank_in(from + other, min_of(length, count - other), from[i])] = from[i];
  }
}

__global__ void find_starts(const GatherPlan plan, const Entry* sorted, Index* starts) {
  for (auto row = grid_thread(); row <= plan.rows; row += grid_threads()) {
    starts[row] = rank_in(sorted, plan.count, {row, 0});
  }
}

template <class T>
__global__ void sum_rows(const GatherPlan plan, const Places places, const Entry* sorted,
                         const Index* starts, const T* __restrict__ dy, T* __restrict__ dx) {
  constexpr int lanes = lanes_of<T>;
  for (auto i = grid_thread(); i < places.count(); i += grid_threads()) {
    const auto [outer, row, part] = places.at(i);
    const Index column = part * lanes;
    const Index end = starts[row + 1];
    if (plan.adds && starts[row] == end) continue;
    Compute<T> sums[lanes] = {};
    const auto add = [&](const T* from) {
      const Pack<T> terms = load_some<lanes>(from + column, plan.inner - column);
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) sums[lane] += widen(terms[lane]);
    };
    T* const to = dx + (outer * plan.rows + row) * plan.inner;
    if (plan.adds) add(to);
    for (Index k = starts[row]; k < end; ++k) {
      add(dy + (outer * plan.count + sorted[k].position) * plan.inner);
    }
    Pack<T> result;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) result[lane] = narrow<T>(sums[lane]);
    store_some(to + column, result, plan.inner - column);
  }
}

/// Scratch holds two lists of entries, and then the start of each row's.
void queue_sums(const GatherPlan& plan, const KernelCall& call) {
  auto* sorted = reinterpret_cast<Entry*>(call.scratch);
  Entry* spare = sorted + plan.count;
  auto* const starts = reinterpret_cast<Index*>(spare + plan.count);
  const auto runs = static_cast<unsigned>(ceil_div<Index>(plan.count, first_run_length));
  if (runs > 0) {
    launch(sort_runs, {runs, first_run_length}, call.stream, plan, call.inputs[1], sorted,
           FailureReport(call));
  }
  for (Index length = first_run_length; length < plan.count; length *= 2) {
    launch(merge_runs, threads_for_each(plan.count), call.stream, sorted, spare, plan.count,
           length);
    std::swap(sorted, spare);
  }
  launch(find_starts, threads_for_each(plan.rows + 1), call.stream, plan, sorted, starts);
  visit_floating(plan.dtype, [&]<class T>(std::type_identity<T>) {
    const Places places(plan.outer, plan.rows, ceil_div<Index>(plan.inner, lanes_of<T>));
    launch(sum_rows<T>, threads_for_each(places.count()), call.stream, plan, places, sorted, starts,
           call.input<T>(0), call.output<T>(0));
  });
}

Kernel prepare_backward(const KernelSpec& spec) {
  const GatherPlan plan(spec);
  return {.run = [plan](const KernelCall& call) { queue_sums(plan, call); },
          .name = "sorted sums",
          .scratch_bytes = 2 * plan.count * sizeof(Entry) + (plan.rows + 1) * sizeof(Index),
          .explain_failure = plan.explain_bad_index()};
}

}  // namespace

void register_gather(Registry& registry) {
  registry.at("Gather").set<FCompute<Gpu>>(adding_through_scratch(prepare_gather));
  registry.at("GatherBackward").set<FCompute<Gpu>>(prepare_backward);
}

}  // namespace tarn::gpu
