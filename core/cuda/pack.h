#pragma once

// Several neighbouring elements in one memory access. A tensor may be only element-aligned, so a
// kernel's `run` checks its pointers with `is_aligned`, or the kernel uses the `_some` functions.

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/arithmetic.h"

namespace tarn::gpu {

/// The widest access that a thread can make.
inline constexpr int pack_bytes = 16;

template <class T>
inline constexpr int lanes_of = pack_bytes / static_cast<int>(sizeof(T));

/// `Lanes` is a power of two. A pack of more than 16 bytes takes several accesses.
template <class T, int Lanes = lanes_of<T>>
struct alignas(min_of<std::size_t>(sizeof(T) * Lanes, pack_bytes)) Pack {
  T lanes[Lanes];

  __device__ T& operator[](int lane) { return lanes[lane]; }
  __device__ const T& operator[](int lane) const { return lanes[lane]; }
};

TARN_HOST_DEVICE inline bool is_aligned(const void* pointer, std::size_t bytes = pack_bytes) {
  return reinterpret_cast<std::uintptr_t>(pointer) % bytes == 0;
}

namespace detail {

/// A pack's bytes as the built-in types for which the compiler always emits one access.
template <class P, std::size_t Bytes = alignof(P)>
struct Words {
  using Small = std::conditional_t<Bytes == 1, std::uint8_t,
                                   std::conditional_t<Bytes == 2, std::uint16_t, std::uint32_t>>;
  using Word = std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, Small>>;
  Word words[sizeof(P) / Bytes];
};

template <class P>
__device__ void require_aligned([[maybe_unused]] const void* pointer) {
#ifdef TARN_CUDA_STAND_IN
  if (!is_aligned(pointer, alignof(P))) stand_in::trap("a misaligned address");
#endif
}

}  // namespace detail

/// The bits of one trivial type as another of the same size.
template <class To, class From>
__device__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// `from` must be aligned like the pack.
template <int Lanes, class T>
__device__ Pack<T, Lanes> load_pack(const T* from) {
  using P = Pack<T, Lanes>;
  detail::require_aligned<P>(from);
  const detail::Words<P> words = *reinterpret_cast<const detail::Words<P>*>(from);
  return bits_as<P>(words);
}

/// `to` must be aligned like the pack.
template <class T, int Lanes>
__device__ void store_pack(T* to, const Pack<T, Lanes>& pack) {
  using P = Pack<T, Lanes>;
  detail::require_aligned<P>(to);
  *reinterpret_cast<detail::Words<P>*>(to) = bits_as<detail::Words<P>>(pack);
}

/// Loads the first `count` lanes, or all if there are fewer, from any address. The others are
/// `rest`. It takes one access where it can.
template <int Lanes, class T, class Index>
__device__ Pack<T, Lanes> load_some(const T* from, Index count, T rest = T{}) {
  Pack<T, Lanes> pack;
  if (count >= Lanes && is_aligned(from, alignof(decltype(pack)))) return load_pack<Lanes>(from);
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) pack[lane] = lane < count ? from[lane] : rest;
  return pack;
}

/// The counterpart of `load_some`.
template <class T, int Lanes, class Index>
__device__ void store_some(T* to, const Pack<T, Lanes>& pack, Index count) {
  if (count >= Lanes && is_aligned(to, alignof(Pack<T, Lanes>))) return store_pack(to, pack);
#pragma unroll
  for (int lane = 0; lane < Lanes; ++lane) {
    if (lane < count) to[lane] = pack[lane];
  }
}

}  // namespace tarn::gpu
