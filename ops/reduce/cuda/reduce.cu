// The one kernel of the GPU's reduce engine. pass.h tells how it works.

#include "core/cuda/launch.h"
#include "ops/elementwise/scalar.h"
#include "ops/reduce/cuda/reducers.h"
#include "ops/reduce/cuda/tile.h"

namespace tarn::reduce::gpu {
namespace {

/// Not inlined, because each copy would hold every function.
template <class Value>
__device__ __attribute__((noinline)) Value apply_any(BinaryOp function, Value a, Value b) {
  return elementwise::scalar::apply(function, a, b);
}

/// `b = function(a, b)`, for all of a thread's lanes.
template <class Value, int Lanes>
__device__ void apply_to_lanes(BinaryOp function, const Value (&a)[Lanes], Value (&b)[Lanes]) {
  if (function == BinaryOp::mul) {
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) b[lane] *= a[lane];
  } else {
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) b[lane] = apply_any(function, a[lane], b[lane]);
  }
}

template <class Reducer, bool Fused>
class Block {
 public:
  using Value = typename Reducer::Value;
  using State = typename Reducer::State;

  __device__ Block(const Pass& pass, const PassMemory& memory)
      : pass_(pass), memory_(memory), reducer_(pass.operation) {}

  __device__ void run() {
    const auto [chunk, task] = pass_.tasks.divide(static_cast<int>(blockIdx.x));
    Corner corner;
    const std::int64_t place = corner.move(pass_, 0, pass_.task_rank, task);
    const auto groups = static_cast<int>(
        pass_.rows_are_adjacent
            ? 1
            : min_of<std::int64_t>(pass_.breadth, pass_.all_groups - place * pass_.breadth));

#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) states_[lane] = reducer_.identity();
    const int width = groups * pass_.group_size;
    int tile = chunk * pass_.chunk_tiles;
    const int last = min_of(tile + pass_.chunk_tiles, pass_.tiles);
    if constexpr (Reducer::is_light && !Fused) {
      const int even = min_of(last, pass_.even_tiles) - tile;
      if (even > 1) {
        const OwnTile first(pass_, corner, tile, width);
        visit_tuned<Value>(pass_.dtypes[big], [&]<class T>(T*) { tile += stream<T>(first, even); });
      }
    }
#pragma unroll 1
    for (; tile < last; ++tile) add(OwnTile(pass_, corner, tile, width));
    store(fold(), chunk * pass_.results + corner.offsets[result], groups * pass_.group_results);
  }

 private:
  static constexpr int slots = slots_for(sizeof(State));
  static constexpr int packs = slots / block_size / pack_lanes;
  static constexpr int lanes = packs * pack_lanes;
  using OwnTile = Tile<packs>;

  /// The functions of the fused reduce apply from the last operand to the first.
  __device__ void load(const OwnTile& tile, Value (&values)[lanes]) const {
    if constexpr (Fused) {
      Value operand[lanes];
      if (pass_.operands == 3) {
        tile.template load<true>(rhs, memory_.inputs[rhs], values);
        tile.template load<true>(lhs, memory_.inputs[lhs], operand);
        apply_to_lanes(pass_.inner_function, operand, values);
      } else {
        tile.template load<true>(lhs, memory_.inputs[lhs], values);
      }
      tile.template load<true>(big, memory_.inputs[big], operand);
      apply_to_lanes(pass_.outer_function, operand, values);
    } else {
      tile.template load<false>(big, memory_.inputs[big], values);
      reducer_.map(values);
    }
  }

  __device__ std::int64_t position_of(const OwnTile& tile, int lane) const {
    if constexpr (!Reducer::needs_positions) return 0;
    const int slot = OwnTile::slot_of(lane);
    if (memory_.given_positions == nullptr) return tile.offset_of(position, slot);
    return memory_.given_positions[tile.offset_of(big, slot, /*is_dense=*/true)];
  }

  __device__ void add(const OwnTile& tile) {
    Value values[lanes];
    load(tile, values);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if (!tile.has(lane)) continue;
      const State lifted = reducer_.lift(values[lane], position_of(tile, lane));
      states_[lane] = reducer_.combine(states_[lane], lifted);
    }
  }

  template <class T>
  __device__ void add_pack(const tarn::gpu::Pack<T, pack_lanes>& pack, State* states) const {
    Value values[pack_lanes];
#pragma unroll
    for (int lane = 0; lane < pack_lanes; ++lane) values[lane] = tarn::gpu::widen(pack[lane]);
    reducer_.map(values);
#pragma unroll
    for (int lane = 0; lane < pack_lanes; ++lane) {
      states[lane] = reducer_.combine(states[lane], values[lane]);
    }
  }

  /// Adds up to `count` even tiles, in the same order as `add` would, and returns how many. It only
  /// moves pointers between them, and has as many bytes in flight for halves as for floats.
  template <class T>
  __device__ int stream(const OwnTile& first, int count) {
    constexpr int depth = sizeof(Value) / sizeof(T);
    if (first.is_empty()) return count;
    const std::int64_t stride = pass_.outer[pass_.task_rank].strides[big];
    const T* starts[packs];
    const auto* const data = static_cast<const T*>(memory_.inputs[big]);
    const bool are_whole = first.find_packs(big, data, /*is_dense=*/true, starts);
    if (!are_whole || stride % pack_lanes != 0) return 0;
    int done = 0;
#pragma unroll 1
    for (; done + depth <= count; done += depth) {
      tarn::gpu::Pack<T, pack_lanes> loaded[depth * packs];
#pragma unroll
      for (int i = 0; i < depth * packs; ++i) {
        loaded[i] =
            tarn::gpu::load_pack<pack_lanes>(starts[i % packs] + (done + i / packs) * stride);
      }
#pragma unroll
      for (int i = 0; i < depth * packs; ++i) {
        const int lane = i % packs * pack_lanes;
        if (first.has(lane)) add_pack(loaded[i], states_ + lane);
      }
    }
    return done;
  }

  __device__ void share(State* to) const {
#pragma unroll
    for (int pack = 0; pack < packs; ++pack) {
      const State* const own = states_ + pack * pack_lanes;
      const int slot = OwnTile::first_slot(pack);
      if (pass_.packs_fold) {
        to[padded(slot / pack_lanes)] =
            reducer_.combine(reducer_.combine(own[0], own[1]), reducer_.combine(own[2], own[3]));
      } else {
#pragma unroll
        for (int lane = 0; lane < pack_lanes; ++lane) to[padded(slot) + lane] = own[lane];
      }
    }
    __syncthreads();
  }

  /// Returns the states of the results, in shared memory.
  __device__ const State* fold() const {
    State* from = tarn::gpu::shared_memory<State>();
    State* to = from + padded(slots);
    share(from);
#pragma unroll 1
    for (int i = 0; i < pass_.fold_count; ++i) {
      const FoldStep& step = pass_.folds[i];
      const int stride = step.to.divisor();
#pragma unroll 1
      for (auto output = static_cast<int>(threadIdx.x); output < step.outputs;
           output += block_size) {
        const auto [run, within] = step.to.divide(output);
        const int end = (run + 1) * step.from;
        int slot = run * step.from + within;
        State state = from[padded(slot)];
#pragma unroll 4
        for (slot += stride; slot < end; slot += stride) {
          state = reducer_.combine(state, from[padded(slot)]);
        }
        to[padded(output)] = state;
      }
      __syncthreads();
      State* const emptied = from;
      from = to;
      to = emptied;
    }
    return from;
  }

  __device__ Value finish(State state) const {
    const Value value = reducer_.finish(state);
    if (pass_.operation.reduction != Reduction::mean || pass_.is_partial) return value;
    if (std::is_integral_v<Value> && pass_.divisor == 0) return 0;
    return value / static_cast<Value>(pass_.divisor);
  }

  template <class T>
  __device__ void store_one(T value, std::int64_t offset) const {
    if (pass_.adds) {
      const T old = load_any<T>(memory_.results, pass_.result_dtype, offset);
      value = T(wrapping(value) + wrapping(old));
    }
    store_any(memory_.results, pass_.result_dtype, offset, value);
  }

  __device__ void store(const State* states, std::int64_t first, int count) const {
    const auto each = [&](const auto& store_state) {
#pragma unroll 1
      for (auto i = static_cast<int>(threadIdx.x); i < count; i += block_size) {
        store_state(states[padded(i)], first + i);
      }
    };
    if constexpr (Reducer::needs_positions) {
      each([&](State state, std::int64_t offset) {
        if (!pass_.is_partial) return store_one(state.place, offset);
        static_cast<Value*>(memory_.results)[offset] = state.value;
        memory_.found_positions[offset] = state.place;
      });
    } else {
      const auto store_tuned = [&]<class T>(T*) {
        each([&](State state, std::int64_t offset) {
          T& to = static_cast<T*>(memory_.results)[offset];
          const auto value = wrapping(finish(state));
          to = tarn::gpu::narrow<T>(pass_.adds ? value + tarn::gpu::widen(to) : value);
        });
      };
      if (visit_tuned<Value>(pass_.result_dtype, store_tuned)) return;
      each([&](State state, std::int64_t offset) { store_one(finish(state), offset); });
    }
  }

  const Pass& pass_;
  const PassMemory& memory_;
  Reducer reducer_;
  State states_[lanes];
};

/// As many as leave a thread enough registers. Left to guess, the compiler spills some.
template <class Reducer, bool Fused>
constexpr int resident_blocks = (Fused ? 2 : 4) / (sizeof(typename Reducer::Value) / sizeof(float));

template <class Reducer, bool Fused>
__global__ void __launch_bounds__(block_size, (resident_blocks<Reducer, Fused>))
    reduce_tiles(const __grid_constant__ Pass pass, const __grid_constant__ PassMemory memory) {
  Block<Reducer, Fused>(pass, memory).run();
}

template <class Reducer, bool Fused = false>
PassKernel kernel_of() {
  return {reduce_tiles<Reducer, Fused>, sizeof(typename Reducer::State)};
}

template <class T>
PassKernel general_kernel(const Plan& plan) {
  if (finds_position(plan.reduction)) return kernel_of<Extreme<T>>();
  if constexpr (std::is_floating_point_v<T>) {
    if (plan.operands > 1) return kernel_of<Simple<T>, true>();
    if (plan.reduction == Reduction::l2) return kernel_of<EuclideanNorm<T>>();
    if (plan.reduction == Reduction::logsumexp) return kernel_of<LogSumExp<T>>();
  }
  return kernel_of<Simple<T>>();
}

PassKernel float_kernel(const Plan& plan) {
  if (plan.operands > 1) {
    const bool sums = plan.reduction == Reduction::sum;
    return sums ? kernel_of<Simple<float, Reduction::sum>, true>() : general_kernel<float>(plan);
  }
  if (is_a_sum(plan.reduction)) return kernel_of<Simple<float, Reduction::sum>>();
  switch (plan.reduction) {
    case Reduction::max: return kernel_of<Simple<float, Reduction::max>>();
    case Reduction::min: return kernel_of<Simple<float, Reduction::min>>();
    default: return general_kernel<float>(plan);
  }
}

}  // namespace

PassKernel kernel_for(const Plan& plan) {
  switch (plan.accumulator) {
    case DType::float32: return float_kernel(plan);
    case DType::float64: return general_kernel<double>(plan);
    case DType::int64: return general_kernel<std::int64_t>(plan);
    default: return general_kernel<std::uint64_t>(plan);
  }
}

}  // namespace tarn::reduce::gpu
