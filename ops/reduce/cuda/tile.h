#pragma once

// Where a tile's slots are in memory, and how a thread loads its own.

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "core/cuda/element.h"
#include "core/cuda/pack.h"
#include "ops/reduce/cuda/pass.h"

namespace tarn::reduce::gpu {

/// Calls `visitor` with a null pointer to the C++ type of `dtype`.
template <class Visitor, class... Types>
__device__ bool visit_among(DType dtype, const Visitor& visitor, Types*... types) {
  return ((dtype == dtype_of<Types> && (visitor(types), true)) || ...);
}

template <class Visitor, class... Types>
__device__ void visit_all(DType dtype, const Visitor& visitor, std::tuple<Types...>*) {
  visit_among(dtype, visitor, static_cast<Types*>(nullptr)...);
}

/// The types that have their own code in a kernel that computes in `Value`.
template <class Value, class Visitor>
__device__ bool visit_tuned(DType dtype, const Visitor& visitor) {
  if constexpr (std::is_same_v<Value, float>) {
    return visit_among<Visitor, float, float16, bfloat16>(dtype, visitor, nullptr, nullptr,
                                                          nullptr);
  } else {
    return visit_among<Visitor, Value>(dtype, visitor, nullptr);
  }
}

/// For all other types, and for elements that are not side by side. It is not inlined, because each
/// copy would hold every type's conversion.
template <class Value>
__device__ __attribute__((noinline)) Value load_any(const void* data, DType dtype,
                                                    std::int64_t offset) {
  Value value{};
  visit_all(
      dtype,
      [&]<class T>(T*) { value = tarn::gpu::convert<Value>(static_cast<const T*>(data)[offset]); },
      static_cast<detail::ElementTypes*>(nullptr));
  return value;
}

template <class Value>
__device__ __attribute__((noinline)) void store_any(void* data, DType dtype, std::int64_t offset,
                                                    Value value) {
  visit_all(
      dtype, [&]<class T>(T*) { static_cast<T*>(data)[offset] = tarn::gpu::convert<T>(value); },
      static_cast<detail::ElementTypes*>(nullptr));
}

/// Where a task or a tile starts in each array.
struct Corner {
  std::int64_t offsets[array_count] = {};

  /// Moves to a place in row-major order over some outer axes. Returns its index along the last.
  __device__ int move(const Pass& pass, int first_axis, int end_axis, int index) {
    int along_last = 0;
#pragma unroll 1
    for (int axis = end_axis - 1; axis >= first_axis; --axis) {
      const auto [rest, along] = pass.outer[axis].size.divide(index);
#pragma unroll
      for (int array = 0; array < array_count; ++array) {
        offsets[array] += along * pass.outer[axis].strides[array];
      }
      if (axis == end_axis - 1) along_last = along;
      index = rest;
    }
    return along_last;
  }
};

/// One tile, as one thread sees it. Its packs are a block apart, so a warp's loads are contiguous.
template <int Packs>
class Tile {
 public:
  static constexpr int lanes = Packs * pack_lanes;

  __device__ Tile(const Pass& pass, const Corner& task, int index, int width)
      : pass_(pass), corner_(task) {
    const std::int64_t place = corner_.move(pass, pass.task_rank, pass.outer_rank, index);
    const auto rows =
        static_cast<int>(min_of<std::int64_t>(pass.height, pass.all_rows - place * pass.height));
    const int end = (rows - 1) * pass.pitch.divisor() + width;
#pragma unroll
    for (int pack = 0; pack < Packs; ++pack) {
      counts_[pack] = end - first_slot(pack);
      if (!pass.rows_are_adjacent) {
        counts_[pack] =
            min_of(counts_[pack], width - pass.pitch.divide(first_slot(pack)).remainder);
      }
    }
  }

  __device__ static int first_slot(int pack) {
    return (pack * block_size + static_cast<int>(threadIdx.x)) * pack_lanes;
  }
  __device__ static int slot_of(int lane) {
    return first_slot(lane / pack_lanes) + lane % pack_lanes;
  }
  /// Whether one of the thread's lanes has an element.
  __device__ bool has(int lane) const { return lane % pack_lanes < counts_[lane / pack_lanes]; }
  __device__ bool is_empty() const {
    bool has_any = false;
#pragma unroll
    for (int pack = 0; pack < Packs; ++pack) has_any |= counts_[pack] > 0;
    return !has_any;
  }

  __device__ std::int64_t offset_of(Array array, int slot, bool is_dense = false) const {
    auto [row, column] = pass_.pitch.divide(slot);
    int within = column;
    if (!is_dense) {
      within = 0;
#pragma unroll 1
      for (int axis = 0; axis < pass_.inner_rank; ++axis) {
        const auto [rest, along] = pass_.inner[axis].size.divide(column);
        within += along * pass_.inner[axis].strides[array];
        column = rest;
      }
      within += column * pass_.group_strides[array];
    }
    return corner_.offsets[array] + row * pass_.row_strides[array] + within;
  }

  /// Lanes that have no element get any value. `Broadcasts` is false if the operand is dense.
  template <bool Broadcasts, class Value>
  __device__ void load(Array array, const void* data, Value (&values)[lanes]) const {
    const DType dtype = pass_.dtypes[array];
    const Packing packing = Broadcasts ? pass_.packings[array] : Packing::dense;
    const bool is_dense = packing == Packing::dense;
    const auto load_tuned = [&]<class T>(T*) {
      if (Broadcasts && !is_dense && packing != Packing::run) {
        return gather(array, packing, values, [&](std::int64_t offset) {
          return tarn::gpu::widen(static_cast<const T*>(data)[offset]);
        });
      }
      load_packs(array, static_cast<const T*>(data), is_dense, values);
    };
    if (visit_tuned<Value>(dtype, load_tuned)) return;
    gather(array, packing, values,
           [&](std::int64_t offset) { return load_any<Value>(data, dtype, offset); });
  }

  /// Returns whether each of the thread's packs takes one access. One that has no element starts
  /// where the first does.
  template <class T>
  __device__ bool find_packs(Array array, const T* data, bool is_dense,
                             const T* (&starts)[Packs]) const {
    bool are_whole = counts_[0] > 0;
#pragma unroll
    for (int pack = 0; pack < Packs; ++pack) {
      const T* const start = data + offset_of(array, first_slot(pack), is_dense);
      starts[pack] = pack == 0 || counts_[pack] > 0 ? start : starts[0];
      are_whole &= (counts_[pack] <= 0 || counts_[pack] >= pack_lanes) &&
                   tarn::gpu::is_aligned(starts[pack], alignof(tarn::gpu::Pack<T, pack_lanes>));
    }
    return are_whole;
  }

 private:
  /// There is no branch between the loads, so that all start before a conversion waits for one.
  template <class T, class Value>
  __device__ void load_packs(Array array, const T* data, bool is_dense,
                             Value (&values)[lanes]) const {
    using Pack = tarn::gpu::Pack<T, pack_lanes>;
    const T* starts[Packs];
    Pack packs[Packs] = {};
    if (find_packs(array, data, is_dense, starts)) {
#pragma unroll
      for (int pack = 0; pack < Packs; ++pack) {
        packs[pack] = tarn::gpu::load_pack<pack_lanes>(starts[pack]);
      }
    } else {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        const int pack = lane / pack_lanes;
        if (has(lane)) packs[pack][lane % pack_lanes] = starts[pack][lane % pack_lanes];
      }
    }
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      values[lane] = tarn::gpu::widen(packs[lane / pack_lanes][lane % pack_lanes]);
    }
  }

  template <class Value, class Read>
  __device__ void gather(Array array, Packing packing, Value (&values)[lanes],
                         const Read& read) const {
    Value value{};
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      if (has(lane) && (lane % pack_lanes == 0 || packing != Packing::same)) {
        value = read(offset_of(array, slot_of(lane), packing == Packing::dense));
      }
      values[lane] = value;
    }
  }

  const Pass& pass_;
  Corner corner_;
  /// How many of each pack's slots have an element. It may be above `pack_lanes` or below 0.
  int counts_[Packs];
};

}  // namespace tarn::reduce::gpu
