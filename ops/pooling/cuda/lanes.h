#pragma once

// A thread pools several channels at once, one in each lane of a pack. They have the same windows,
// so the work of finding those is shared.

#include <cstdint>
#include <type_traits>

#include "core/cast_value.h"
#include "core/cuda/element.h"
#include "core/cuda/pack.h"
#include "ops/pooling/cuda/spans.h"

namespace tarn::pooling::gpu {

using namespace tarn::gpu;

template <int Lanes, class Function>
__device__ __forceinline__ auto make_pack(const Function& of_lane) {
  Pack<decltype(of_lane(0)), Lanes> pack;
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) pack[lane] = of_lane(lane);
  return pack;
}

template <int Lanes, class T>
__device__ __forceinline__ Pack<T, Lanes> filled(T value) {
  return make_pack<Lanes>([&](int) { return value; });
}

/// Values that each carry a second number.
template <class Value, class Tag, int Lanes>
struct Tagged {
  Pack<Value, Lanes> values;
  Pack<Tag, Lanes> tags;
};

template <class To, class From, int Lanes>
__device__ __forceinline__ void assign(Pack<To, Lanes>& to, const Pack<From, Lanes>& from) {
  if constexpr (std::is_same_v<To, From>) {
    to = from;
  } else {
    to = make_pack<Lanes>(
        [&](int lane) { return narrow<To>(static_cast<Compute<To>>(widen(from[lane]))); });
  }
}

template <class Value, class Tag, class From, int Lanes>
__device__ __forceinline__ void assign(Tagged<Value, Tag, Lanes>& to,
                                       const Pack<From, Lanes>& from) {
  assign(to.values, from);
  to.tags = filled<Lanes>(Tag{0});
}

template <class Value, class Tag, class From, class FromTag, int Lanes>
__device__ __forceinline__ void assign(Tagged<Value, Tag, Lanes>& to,
                                       const Tagged<From, FromTag, Lanes>& from) {
  assign(to.values, from.values);
  assign(to.tags, from.tags);
}

/// A Pack or a Tagged in other element types.
template <class To, class From>
__device__ __forceinline__ To recast(const From& from) {
  To to;
  assign(to, from);
  return to;
}

/// A place in [group, depth, height, width, column].
struct Point {
  int along[tile_rank];
};

/// The place of an item in a row-major box.
template <class Extent>
__device__ __forceinline__ Point point_in(const Extent (&box)[tile_rank], int item) {
  Point point;
#pragma unroll
  for (int axis = tile_rank - 1; axis > 0; --axis) {
    const auto [rest, along] = box[axis].divide(item);
    point.along[axis] = along;
    item = rest;
  }
  point.along[0] = item;
  return point;
}

/// Lanes that lie `stride` elements apart, and all exist.
template <int Lanes>
struct Spread {
  unsigned offset;
  unsigned stride;

  template <class T>
  __device__ __forceinline__ Pack<T, Lanes> load(const T* tensor) const {
    return make_pack<Lanes>([&](int lane) { return *address(tensor, lane); });
  }

  template <class T>
  __device__ __forceinline__ void store(T* tensor, const Pack<T, Lanes>& pack) const {
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) *address(tensor, lane) = pack[lane];
  }

  template <class T>
  __device__ __forceinline__ T* address(T* tensor, int lane) const {
    return tensor + offset + std::size_t{stride} * lane;
  }
};

/// Where the lanes of one pack lie in any tensor of some shape.
template <class Index, int Lanes>
struct Place {
  Index offset;
  /// The lanes are neighbours at an aligned address, so one access takes them all.
  bool is_packed = true;

  // The rest describes lanes that are not packed.
  Index lane_stride = 0;
  /// The tensor's last offset. Lanes past the end load that element, which costs no branch.
  Index last = 0;
  /// A lane is stored if `lane * lane_step < room`.
  int lane_step = 0;
  int room = 1;

  template <class T>
  __device__ __forceinline__ Pack<T, Lanes> load(const T* tensor) const {
    if (is_packed) return load_pack<Lanes>(tensor + offset);
    return make_pack<Lanes>(
        [&](int lane) { return tensor[min_of<Index>(offset + lane * lane_stride, last)]; });
  }

  template <class T>
  __device__ __forceinline__ void store(T* tensor, const Pack<T, Lanes>& pack) const {
    if (is_packed) return store_pack(tensor + offset, pack);
    if ((Lanes - 1) * lane_step < room) {
      return Spread<Lanes>{static_cast<unsigned>(offset), static_cast<unsigned>(lane_stride)}.store(
          tensor, pack);
    }
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      if (lane * lane_step < room) tensor[offset + lane * lane_stride] = pack[lane];
    }
  }
};

}  // namespace tarn::pooling::gpu
