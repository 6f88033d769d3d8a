#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/graph/kernel.h"

namespace tarn::dropouts {

/// The secret of one stream of random bits.
struct Keys {
  std::uint32_t inner;
  std::uint32_t outer;
};

/// An element's random number has this many bits, so that a float holds it.
inline constexpr int random_bits = 24;

/// Memory is [outer, rows, columns], and elements are numbered as in [outer, columns, rows].
struct Plan {
  explicit Plan(const KernelSpec& spec);

  /// Hashes the seed and step in `key` with the stream, by steps of SplitMix64.
  TARN_HOST_DEVICE Keys keys(const std::int64_t* key) const {
    const std::int64_t parts[] = {key[0], key[1], stream};
    std::uint64_t state = 0;
    for (const std::int64_t part : parts) {
      state += static_cast<std::uint64_t>(part) + 0x9E3779B97F4A7C15U;
      state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9U;
      state = (state ^ (state >> 27)) * 0x94D049BB133111EBU;
      state ^= state >> 31;
    }
    return {static_cast<std::uint32_t>(state), static_cast<std::uint32_t>(state >> 32)};
  }

  /// An element's number. These wrap around after 2^32.
  TARN_HOST_DEVICE std::uint32_t counter(std::int64_t outer, std::int64_t row,
                                         std::int64_t column) const {
    return static_cast<std::uint32_t>((outer * columns + column) * rows + row);
  }

  std::int64_t size;
  std::int64_t rows = 1;
  std::int64_t columns;
  std::int64_t stream;
  /// An element is dropped if its random number is below this.
  std::uint32_t threshold;
  double gain;
  DType dtype;
  bool adds;
};

namespace cpu {
Kernel prepare(const Plan& plan, int threads);
}

}  // namespace tarn::dropouts
