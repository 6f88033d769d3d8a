#pragma once

// Pooling problems, and the one generator of random ones.

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/core/request.h"
#include "tarn/ops/pool_options.h"
#include "tests/pooling/placement.h"

namespace tarn::test {

inline constexpr std::array pooled_dtypes{DType::float32,  DType::float64, DType::float16,
                                          DType::bfloat16, DType::int8,    DType::uint8};

enum class Data : std::uint8_t {
  smooth,    ///< real numbers of both signs
  negative,  ///< below what padding would be if it counted as a value
  ties,      ///< a few small whole numbers, with both zeros
  rising,    ///< a window's last tap wins
  special,   ///< ties among NaN and infinities, or the extremes of an integer type
};

struct Problem {
  PoolOptions options{};
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  Dims size{};
  std::string layout{};
  /// Whether the tensors carry the layout. If not, the options or the default must give it.
  bool tagged = true;
  DType dtype = DType::float32;
  Request request = Request::write;
  Data data = Data::smooth;
  std::uint64_t seed = 0;

  Dims shape() const { return with_planes(batch, channels, size); }
};

/// One line with everything that defines it.
std::string describe(const Problem& problem);

enum class Scope : std::uint8_t {
  any,    ///< every kind, and now and then one whose output size is below 1
  large,  ///< valid ones that are large enough for threads
  tiny,   ///< valid ones of a few dozen elements
};

Problem random_problem(PoolType type, std::uint64_t seed, Scope scope = Scope::any);

/// Values that the type holds exactly. `special` ones come about once in `rarity` cells.
Plane random_plane(Random& random, std::size_t cells, Data data, DType dtype, std::int64_t rarity);

}  // namespace tarn::test
