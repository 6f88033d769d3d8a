#pragma once

// How the threads of a normalisation share out x, as [samples, rows, channels, inner].

#include <bit>

#include "core/cuda/divider.h"
#include "core/cuda/element.h"
#include "core/cuda/launch.h"
#include "core/cuda/pack.h"
#include "ops/norm/formulas.h"

namespace tarn::norms::gpu {

using namespace tarn::gpu;
using Index = std::int64_t;

/// How many neighbouring elements a thread takes at once.
inline constexpr int lanes = 4;

/// The least power of two from `wanted` up, but at most `most`.
inline int power_of_two(Index wanted, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(min_of<Index>(wanted, most))));
}

struct Added {
  __device__ Sums operator()(Sums a, const Sums& b) const {
    a.add(b);
    return a;
  }
};

/// A block has `slots` teams, and each walks over a chunk of the packs of one channel. If `inner`
/// is 1, a pack runs across channels instead, and a team has as many channels as lanes.
struct Walk {
  explicit Walk(const Problem& problem)
      : across(problem.inner == 1),
        packs_in_row(ceil_div<Index>(problem.inner, lanes)),
        packs(problem.rows * ceil_div<Index>(problem.inner, lanes)) {
    constexpr Index enough_blocks = 1024;
    constexpr Index fewest_packs = 4;
    const Index all_slots = ceil_div<Index>(problem.channels, across ? lanes : 1);
    team = across ? default_block_size / power_of_two(all_slots, warp_size)
                  : power_of_two(packs / fewest_packs, default_block_size);
    slots = default_block_size / team;
    strips = ceil_div<Index>(all_slots, slots);
    const Index wanted = enough_blocks / max_of<Index>(problem.samples * strips, 1);
    chunks = max_of<Index>(min_of(wanted, packs / (fewest_packs * team)), 1);
    chunk_packs = ceil_div(packs, chunks);
  }

  bool across;
  Divider<Index> packs_in_row;
  Index packs;
  int team;
  int slots;
  /// How many blocks it takes to cover the channels.
  Index strips;
  Index chunks;
  Index chunk_packs;
};

/// All that the kernels of one call get.
struct Work {
  Problem problem;
  Walk walk;
  Operands operands;
  Sums* partials;
  /// An entry for each channel of each sample.
  TermTable terms;

  __device__ Sums& partial(Index sample, Index chunk, Index channel) const {
    return partials[(sample * walk.chunks + chunk) * problem.channels + channel];
  }
  LaunchShape lines_shape() const {
    return {static_cast<unsigned>(problem.samples * walk.chunks * walk.strips), default_block_size,
            default_block_size * sizeof(Sums)};
  }
};

/// Where a pack lies, and how many of its lanes are inside the tensor.
struct Place {
  Index start;
  Index row;
  int count;
};

template <class T>
__device__ Pack<Compute<T>, lanes> load(const Numbers& from, const Place& place) {
  const auto pack = load_some<lanes>(static_cast<const T*>(from.data) + place.start, place.count);
  Pack<Compute<T>, lanes> values;
#pragma unroll
  for (int i = 0; i < lanes; ++i) values[i] = widen(pack[i]);
  return values;
}

template <class T>
__device__ void store(const Numbers& to, const Place& place,
                      const Pack<Compute<T>, lanes>& values) {
  const auto before = to.adds ? load<T>(to, place) : Pack<Compute<T>, lanes>{};
  Pack<T, lanes> pack;
#pragma unroll
  for (int i = 0; i < lanes; ++i) pack[i] = narrow<T>(values[i] + before[i]);
  store_some(static_cast<T*>(to.data) + place.start, pack, place.count);
}

/// One thread of a Walk.
class Walker {
 public:
  __device__ explicit Walker(const Work& work) : work_(work) {
    const Walk& walk = work.walk;
    const auto thread = static_cast<int>(threadIdx.x);
    const unsigned rest = blockIdx.x / static_cast<unsigned>(walk.strips);
    const Index strip = blockIdx.x % static_cast<unsigned>(walk.strips);
    sample = rest / static_cast<unsigned>(walk.chunks);
    chunk_ = rest % static_cast<unsigned>(walk.chunks);
    // Neighbouring threads read neighbouring memory.
    member_ = walk.across ? thread / walk.slots : thread % walk.team;
    const int slot = walk.across ? thread % walk.slots : thread / walk.team;
    channel_ = (strip * walk.slots + slot) * (walk.across ? lanes : 1);
  }

  /// The last channel for a lane that is past it.
  __device__ Index channel_of(int lane) const {
    return min_of(channel_ + (work_.walk.across ? lane : 0), work_.problem.channels - 1);
  }

  template <class Visit>
  __device__ void for_each_pack(const Visit& visit) const {
    const Problem& problem = work_.problem;
    const Walk& walk = work_.walk;
    if (channel_ >= problem.channels) return;
    const Index start = problem.start_of(sample, channel_);
    const Index end = min_of((chunk_ + 1) * walk.chunk_packs, walk.packs);
    for (Index item = chunk_ * walk.chunk_packs + member_; item < end; item += walk.team) {
      const auto [row, pack] = walk.packs_in_row.divide(item);
      const Index left = walk.across ? problem.channels - channel_ : problem.inner - pack * lanes;
      visit(Place{start + row * problem.channels * problem.inner + pack * lanes, row,
                  static_cast<int>(min_of<Index>(left, lanes))});
    }
  }

  /// Adds up each team's sums into its chunk's partials. The whole block must call it.
  __device__ void store_partials(const Sums (&sums)[lanes]) const {
    if (work_.walk.across) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) store_partial(sums[lane], channel_ + lane);
    } else {
      Sums all;
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) all.add(sums[lane]);
      store_partial(all, channel_);
    }
  }

  Index sample;

 private:
  __device__ void store_partial(const Sums& sums, Index channel) const {
    const Walk& walk = work_.walk;
    Sums* const mine = shared_memory<Sums>() + threadIdx.x;
    *mine = sums;
    for (int distance = walk.team / 2; distance > 0; distance /= 2) {
      __syncthreads();
      if (member_ < distance) mine->add(mine[distance * (walk.across ? walk.slots : 1)]);
    }
    __syncthreads();
    if (member_ == 0 && channel < work_.problem.channels)
      work_.partial(sample, chunk_, channel) = *mine;
  }

  const Work& work_;
  Index chunk_;
  Index channel_;
  int member_;
};

}  // namespace tarn::norms::gpu
