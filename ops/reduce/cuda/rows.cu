// A team of neighbouring threads reduces each row. Which thread takes which element depends on the
// shapes alone, so the bits are the same at any address.

#include <algorithm>
#include <bit>
#include <limits>

#include "core/cuda/collective.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/reduce/cuda/reducers.h"
#include "ops/reduce/cuda/rows.h"

namespace tarn::reduce::gpu {
namespace {

using namespace tarn::gpu;

/// The loads that a thread starts before it waits for one.
constexpr int batch = 4;
constexpr int staged_packs = block_size * batch;

struct Rows {
  Operation operation;
  std::int64_t count;
  int length;
  int per_block;
  /// A team has `1 << team_shift` threads.
  int team_shift;
  float divisor;
  bool adds;
};

/// A thread's place among the block's teams.
struct Seat {
  __device__ explicit Seat(const Rows& rows)
      : team_size(1 << rows.team_shift),
        team(static_cast<int>(threadIdx.x) >> rows.team_shift),
        rank(static_cast<int>(threadIdx.x) & (team_size - 1)) {}

  int team_size;
  int team;
  int rank;
};

/// Combines a team's states for each of its rows. The whole warp must call it.
template <class Reducer, class State, int Count>
__device__ void gather(const Reducer& reducer, const Seat& seat, State (&states)[Count]) {
#pragma unroll 1
  for (int distance = 1; distance < seat.team_size; distance *= 2) {
#pragma unroll
    for (State& state : states) state = reducer.combine(state, exchange_in_warp(state, distance));
  }
}

template <class T>
__device__ void store(const Rows& rows, float value, T& result) {
  if (rows.operation.reduction == Reduction::mean) value /= rows.divisor;
  result = narrow<T>(rows.adds ? value + widen(result) : value);
}

/// Moves to the block's first row, and returns how many it has.
template <class T>
__device__ int enter_block(const Rows& rows, const T*& x, T*& y) {
  const std::int64_t first = std::int64_t{blockIdx.x} * rows.per_block;
  x += first * rows.length;
  y += first;
  return static_cast<int>(min_of<std::int64_t>(rows.per_block, rows.count - first));
}

template <class T>
__device__ __attribute__((noinline)) uint4 load_misaligned(const T* from) {
  uint4 bytes;
  memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

template <class T, class Reducer>
__device__ auto reduce_pack(const Reducer& reducer, const Pack<T>& pack) {
  float values[lanes_of<T>];
#pragma unroll
  for (int lane = 0; lane < lanes_of<T>; ++lane) values[lane] = widen(pack[lane]);
  reducer.map(values);
  auto state = reducer.lift(values[0], 0);
#pragma unroll
  for (int lane = 1; lane < lanes_of<T>; ++lane) {
    state = reducer.combine(state, reducer.lift(values[lane], 0));
  }
  return state;
}

/// For rows of whole packs, which go straight to registers.
template <class T, class Reducer>
__global__ void __launch_bounds__(block_size, 4)
    reduce_packed_rows(const __grid_constant__ Rows rows, const T* x, T* y) {
  constexpr int lanes = lanes_of<T>;
  const Reducer reducer(rows.operation);
  const Seat seat(rows);
  const bool has_row = seat.team < enter_block(rows, x, y);
  const int end = has_row ? (seat.team + 1) * rows.length : 0;
  const int step = seat.team_size * lanes;
  typename Reducer::State state[] = {reducer.identity()};
#pragma unroll 1
  for (int at = seat.team * rows.length + seat.rank * lanes; at < end; at += batch * step) {
    // As words, so that nothing takes a pack apart before all loads have started.
    uint4 packs[batch] = {};
    const auto load_all = [&](const auto& load) {
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (at + i * step < end) packs[i] = bits_as<uint4>(load(x + (at + i * step)));
      }
    };
    if (is_aligned(x)) {
      load_all([](const T* from) { return load_pack<lanes>(from); });
    } else {
      load_all([](const T* from) { return load_misaligned(from); });
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (at + i * step >= end) break;
      state[0] = reducer.combine(state[0], reduce_pack(reducer, bits_as<Pack<T>>(packs[i])));
    }
  }
  gather(reducer, seat, state);
  if (has_row && seat.rank == 0) store(rows, reducer.finish(state[0]), y[seat.team]);
}

/// Copies at most `staged_packs` to shared memory. The whole block must call it.
template <class T>
__device__ const T* stage(const T* from, int count) {
  constexpr int lanes = lanes_of<T>;
  T* const to = shared_memory<T>();
  const auto thread = static_cast<int>(threadIdx.x);
  const int packed = is_aligned(from) ? count / lanes * lanes : 0;
  const auto start = [&](int i) { return (i * block_size + thread) * lanes; };
  uint4 packs[batch] = {};
#pragma unroll
  for (int i = 0; i < batch; ++i) {
    if (start(i) < packed) packs[i] = bits_as<uint4>(load_pack<lanes>(from + start(i)));
  }
#pragma unroll
  for (int i = 0; i < batch; ++i) {
    if (start(i) < packed) store_pack(to + start(i), bits_as<Pack<T>>(packs[i]));
  }
#pragma unroll 1
  for (int i = packed + thread; i < count; i += block_size) to[i] = from[i];
  __syncthreads();
  return to;
}

/// For all other rows. A block reads its own as one run of packs, and takes them apart in shared
/// memory. A team has a batch of rows at a time, which share the cost of its loops.
template <class T, class Reducer>
__global__ void __launch_bounds__(block_size, 5)
    reduce_staged_rows(const __grid_constant__ Rows rows, const T* x, T* y) {
  const Reducer reducer(rows.operation);
  const Seat seat(rows);
  const int count = enter_block(rows, x, y);
  const int batches = ceil_div(count, batch);
  const T* const staged = stage(x, count * rows.length);
#pragma unroll 1
  for (int first = 0; first < batches; first += block_size >> rows.team_shift) {
    const int own = first + seat.team;
    int starts[batch];
    typename Reducer::State states[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      starts[i] = min_of(own + i * batches, count - 1) * rows.length;
      states[i] = reducer.identity();
    }
#pragma unroll 1
    for (int at = seat.rank; at < rows.length && own < batches; at += seat.team_size) {
      float values[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) values[i] = widen(staged[starts[i] + at]);
      reducer.map(values);
#pragma unroll
      for (int i = 0; i < batch; ++i)
        states[i] = reducer.combine(states[i], reducer.lift(values[i], 0));
    }
    gather(reducer, seat, states);
    if (own >= batches || seat.rank != 0) continue;
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const int row = own + i * batches;
      if (row < count) store(rows, reducer.finish(states[i]), y[row]);
    }
  }
}

/// For the largest team of at most `threads`.
int team_shift_for(std::int64_t threads) {
  return std::bit_width(static_cast<unsigned>(std::clamp<std::int64_t>(threads, 1, warp_size))) - 1;
}

/// Shares the rows out among teams and blocks, unless they are too long for that.
std::optional<Rows> lay_out(const Plan& plan, int lanes) {
  constexpr std::int64_t enough_blocks = 256;
  Rows rows{.operation = operation_of(plan),
            .count = plan.results,
            .length = static_cast<int>(plan.count),
            .per_block = 0,
            .team_shift = 0,
            .divisor = static_cast<float>(plan.divisor),
            .adds = plan.request == Request::add};
  if (plan.count % lanes == 0) {
    // Long rows only pay where there are enough of them to keep the memory busy.
    const bool are_many = plan.results * warp_size >= enough_blocks * block_size;
    const std::int64_t packs = plan.count / lanes;
    if (packs > warp_size * batch * (are_many ? 32 : 2)) return std::nullopt;
    rows.team_shift = team_shift_for(2 * ceil_div<std::int64_t>(packs, batch) - 1);
    rows.per_block = block_size >> rows.team_shift;
  } else {
    // A block has a multiple of `lanes` rows, so that it starts on a pack.
    if (plan.count > staged_packs) return std::nullopt;
    const auto bundles =
        std::min(staged_packs / plan.count, ceil_div(plan.results, enough_blocks * lanes));
    rows.per_block = static_cast<int>(bundles) * lanes;
    rows.team_shift =
        team_shift_for(std::min(block_size * batch / rows.per_block, rows.length / 2));
  }
  if (plan.results / rows.per_block >= std::numeric_limits<int>::max()) return std::nullopt;
  return rows;
}

template <class T, class Reducer>
Kernel kernel_of(const Rows& rows) {
  const bool is_packed = rows.length % lanes_of<T> == 0;
  const auto function = is_packed ? reduce_packed_rows<T, Reducer> : reduce_staged_rows<T, Reducer>;
  const LaunchShape shape{
      .grid = static_cast<unsigned>(ceil_div<std::int64_t>(rows.count, rows.per_block)),
      .block = block_size,
      .shared_bytes = is_packed ? 0 : sizeof(T) * rows.per_block * rows.length};
  const auto run = [=](const KernelCall& call) {
    launch(function, shape, call.stream, rows, call.input<T>(0), call.output<T>(0));
  };
  return {.run = run, .name = "reduce rows"};
}

template <class T>
std::optional<Kernel> prepare_as(const Plan& plan) {
  const std::optional<Rows> rows = lay_out(plan, lanes_of<T>);
  if (!rows) return std::nullopt;
  if (is_a_sum(plan.reduction)) return kernel_of<T, Simple<float, Reduction::sum>>(*rows);
  switch (plan.reduction) {
    case Reduction::max: return kernel_of<T, Simple<float, Reduction::max>>(*rows);
    case Reduction::min: return kernel_of<T, Simple<float, Reduction::min>>(*rows);
    case Reduction::l2: return kernel_of<T, EuclideanNorm<float>>(*rows);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Kernel> prepare_rows(const Plan& plan) {
  const bool has_rows = plan.count > 1 && plan.results > 0 && plan.axes.back().is_reduced() &&
                        plan.axes.back().size == plan.count;
  if (!has_rows || plan.operands > 1 || plan.result_dtype != plan.dtypes[big]) return std::nullopt;
  switch (plan.result_dtype) {
    case DType::float32: return prepare_as<float>(plan);
    case DType::float16: return prepare_as<float16>(plan);
    case DType::bfloat16: return prepare_as<bfloat16>(plan);
    default: return std::nullopt;
  }
}

}  // namespace tarn::reduce::gpu
